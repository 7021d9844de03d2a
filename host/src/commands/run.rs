//! `fuzz-host run` and `fuzz-host campaign`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agentuity::DriverKind;
use anyhow::Result;
use clap::Args;
use clap::builder::BoolishValueParser;
use emulator::ConditionSettings;
use engine::action::ActionRunner;
use engine::exit::Exit;
use engine::plan::{
    Candidate, Choice, Costs, Estimate, Order, Pace, Plan, Planner, Scheduler, Seed, Speed, resolve,
};
use engine::record::JobKind;
use engine::run::{Campaign, Options, Retests, Shard};
use itertools::Itertools;
use runtime::Catalog;

use super::choice::{ChoiceArgs, excluded};
use crate::args::{
    CasesArgs, Format, FormatArgs, PluginArgs, ServiceArgs, TellingArgs, one_of, positive, set,
};
use crate::config::{Config, parse_duration};
use crate::job::{Goal, StartedJob, Testing};
use crate::terminal;

const DEFAULT_RUNS: u64 = 30;
const MAX_LABEL_CHARS: usize = 100;

/// Each job may hold a CLI of 120 MB or more.
const MAX_JOBS: usize = 256;

/// How many plans a campaign's `--dry-run` looks at.
const MAX_PLANS: usize = 1000;

/// Less would not leave the time to create and delete one sandbox.
const LEAST_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct SingleRunArgs {
    /// Spread the checks over this many sandboxes
    #[arg(long, value_name = "N", env = "FUZZ_HOST_JOBS", default_value_t = 1, value_parser = job_count)]
    jobs: usize,

    #[command(flatten)]
    run: RunArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// Decides the region, the sandbox, the actions and their inputs [default: random]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_SEED")]
    seed: Option<Seed>,

    #[command(flatten)]
    choice: ChoiceArgs,

    /// How many actions the seed picks [default: 10]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_COUNT", value_parser = positive)]
    count: Option<usize>,

    /// Whether there are pauses between steps [default: seeded]
    #[arg(long, env = "FUZZ_HOST_PACE", ignore_case = true, value_parser = one_of::<Pace>())]
    pace: Option<Pace>,

    /// Go on after a failure, in a fresh sandbox
    #[arg(long, env = "FUZZ_HOST_KEEP_GOING", value_parser = BoolishValueParser::new())]
    keep_going: bool,

    /// Let known bugs stop and fail the run too
    #[arg(long, env = "FUZZ_HOST_FAIL_ON_KNOWN", value_parser = BoolishValueParser::new())]
    fail_on_known: bool,

    /// File nothing. `fuzz-host file` can do it later
    #[arg(long, env = "FUZZ_HOST_NO_FILE", value_parser = BoolishValueParser::new())]
    no_file: bool,

    /// Do not confirm, attribute or shrink new bugs
    #[arg(long, env = "FUZZ_HOST_NO_TRIAGE", value_parser = BoolishValueParser::new())]
    no_triage: bool,

    /// End within this time, triage and clean-up included. The most valuable checks go first
    #[arg(long, value_name = "D", env = "FUZZ_HOST_DEADLINE", value_parser = deadline)]
    deadline: Option<Duration>,

    /// Print the plan with an estimate of its cost, and call nothing
    #[arg(long)]
    dry_run: bool,

    /// Delete fuzz-test-* sandboxes and snapshots older than this; 0 takes all [default: 30m]
    #[arg(long, value_name = "AGE", env = "FUZZ_HOST_ORPHAN_AGE", value_parser = parse_duration)]
    orphan_age: Option<Duration>,

    /// The most sandboxes alive at once [default: for each job, one and `limits.sandboxes`]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_MAX_SANDBOXES", value_parser = positive)]
    max_sandboxes: Option<usize>,

    /// A name for this job in the history, such as the deploy that it tests
    #[arg(long, value_name = "TEXT", env = "FUZZ_HOST_LABEL", value_parser = label)]
    label: Option<String>,

    /// How many tries the cases of open bugs get, together; 0 retests none [default: 40]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_RETESTS")]
    retests: Option<u16>,

    /// The folder of this record [default: a new one in the state folder]
    #[arg(long, value_name = "DIR", env = "FUZZ_HOST_OUT")]
    out: Option<PathBuf>,

    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    cases: CasesArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    telling: TellingArgs,
}

#[derive(Args)]
pub struct CampaignArgs {
    /// How many runs, in all shards together [default: 30, unless --duration or --deadline is given]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_RUNS", value_parser = positive)]
    runs: Option<usize>,

    /// Start no run after this long. Use --deadline to end those under way too
    #[arg(long, value_name = "D", env = "FUZZ_HOST_DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,

    /// How many runs at once
    #[arg(long, value_name = "N", env = "FUZZ_HOST_JOBS", default_value_t = 4, value_parser = job_count)]
    jobs: usize,

    /// Do one of N parts of the runs, and file nothing. Give every part the same --seed
    #[arg(long, value_name = "I/N", env = "FUZZ_HOST_SHARD")]
    shard: Option<Shard>,

    #[command(flatten)]
    run: RunArgs,
}

pub async fn run(
    SingleRunArgs { jobs, run: args }: SingleRunArgs,
    mut config: Config,
) -> Result<Exit> {
    let (planner, goal, catalog) = args.resolve(&mut config).await?;
    let plan = planner.plan(goal.seed);
    let scheduler = args.scheduler(&config, jobs);
    if args.dry_run {
        let estimate = scheduler.estimate(&plan, catalog.actions());
        return Ok(args.show(&config, &catalog, goal.seed, None, vec![(plan, estimate)]));
    }
    let mut testing = args.testing(&config, catalog, scheduler, jobs)?;
    testing.regions = vec![plan.sandbox.region.clone()];
    testing.options.record_everything = true;
    let goal = Goal {
        has_lanes: jobs > 1,
        ..goal
    };
    let job = StartedJob::start(goal, &args.service, &config, args.out).await?;
    let record = job
        .conduct(testing, async |job| job.run(plan).await)
        .await?;
    args.format.print(&record);
    Ok(record.exit())
}

pub async fn campaign(all_args: CampaignArgs, mut config: Config) -> Result<Exit> {
    let CampaignArgs {
        runs,
        duration,
        jobs,
        shard,
        run: args,
    } = all_args;
    let runs = runs
        .map(|runs| runs as u64)
        .or(duration.or(args.deadline).is_none().then_some(DEFAULT_RUNS));
    let campaign = Campaign {
        runs,
        duration,
        jobs: jobs.min(args.max_sandboxes.unwrap_or(jobs)),
        shard,
    };
    let (planner, goal, catalog) = args.resolve(&mut config).await?;
    let goal = Goal {
        kind: JobKind::Campaign,
        runs: campaign.size(),
        shard: shard.map(|shard| shard.to_string()),
        runs_in_all_shards: shard.and(runs),
        files: goal.files && shard.is_none(),
        ..goal
    };
    let plans = planner.plans(goal.seed);
    let scheduler = args.scheduler(&config, 1);
    if args.dry_run {
        let estimated = campaign.share(plans).take(MAX_PLANS).map(|(_, plan)| {
            let estimate = scheduler.estimate(&plan, catalog.actions());
            (plan, estimate)
        });
        return Ok(args.show(
            &config,
            &catalog,
            goal.seed,
            Some(campaign),
            estimated.collect(),
        ));
    }
    let mut testing = args.testing(&config, catalog, scheduler, jobs)?;
    // Once is enough for a whole campaign.
    if shard.is_some_and(|it| it.number() != 1) {
        testing.retests = Some(Retests::default());
    }
    let job = StartedJob::start(goal, &args.service, &config, args.out).await?;
    let record = job
        .conduct(testing, async |job| campaign.conduct(job, plans).await)
        .await?;
    args.format.print(&record);
    Ok(record.exit())
}

impl RunArgs {
    async fn resolve(&self, config: &mut Config) -> Result<(Planner, Goal, Arc<Catalog>)> {
        self.apply(config)?;
        let catalog = Arc::new(self.plugins.load(config).await?);
        let loaded = catalog.actions().iter().map(Candidate::from).collect_vec();
        // An action may be unknown because its plugin did not load.
        let choice = self
            .choice
            .choose(&loaded, config)
            .inspect_err(|_| _ = super::list::exit_for(&catalog))?;
        let goal = Goal {
            seed: self
                .seed
                .unwrap_or_else(|| Seed(rand::random::<u32>().into())),
            label: self.label.clone().filter(|it| !it.is_empty()),
            runs: Some(1),
            actions: choice.candidates().map(|it| it.action.id.clone()).collect(),
            checks: choice
                .candidates()
                .flat_map(Candidate::check_ids)
                .cloned()
                .collect(),
            files: !self.no_file,
            fail_on_known: self.fail_on_known,
            deadline: self.deadline,
            ..Goal::default()
        };
        Ok((planner(config, choice), goal, catalog))
    }

    /// Any service but the built-in emulator is taken to be as slow as the real one.
    fn scheduler(&self, config: &Config, jobs: usize) -> Scheduler {
        let emulated =
            ConditionSettings::parse(&self.service.emulator.conditions).unwrap_or_default();
        let speed = Speed {
            slowness: if self.service.local {
                emulated.slowness()
            } else {
                Speed::CLOUD.slowness
            },
            uses_cli: config.driver.is_none_or(|it| it == DriverKind::Cli),
            keeps_to_the_cli: config.all_cli,
        };
        let order = match (self.deadline, jobs) {
            (Some(_), _) => Order::MostValuableFirst,
            (None, 1) => Order::AsPlanned,
            (None, _) => Order::LongestFirst,
        };
        Scheduler {
            costs: costs(),
            speed,
            order,
            lanes: jobs.min(self.max_sandboxes.unwrap_or(jobs)),
        }
    }

    fn testing(
        &self,
        config: &Config,
        catalog: Arc<Catalog>,
        scheduler: Scheduler,
        jobs: usize,
    ) -> Result<Testing> {
        let for_each_job = config.limits.sandboxes.saturating_add(1);
        Ok(Testing {
            retests: Some(self.retests(config, &catalog)?),
            catalog,
            options: Options {
                keep_going: self.keep_going,
                triages: !self.no_triage,
                ..Options::default()
            },
            scheduler,
            max_live_sandboxes: self
                .max_sandboxes
                .unwrap_or(jobs.saturating_mul(for_each_job)),
            regions: config.regions.clone(),
            runtimes: self.choice.exact_runtimes(config),
        })
    }

    /// The history adds the bugs.
    fn retests(&self, config: &Config, catalog: &Catalog) -> Result<Retests> {
        let loaded = catalog.actions().iter().map(Candidate::from).collect_vec();
        Ok(Retests {
            cases: self.cases.load(config)?,
            bugs: Vec::new(),
            budget: config.retests as u32,
            excluded: resolve(&loaded, &excluded(&loaded, config))?
                .iter()
                .flat_map(Candidate::check_ids)
                .cloned()
                .collect(),
            files: !self.no_file && !self.service.local,
            fail_on_known: self.fail_on_known,
            room: Default::default(),
        })
    }

    fn apply(&self, config: &mut Config) -> Result<()> {
        self.service.apply(config);
        self.telling.apply(config)?;
        set(&mut config.retests, self.retests.map(usize::from));
        self.choice.apply(config)?;
        set(&mut config.count, self.count);
        set(&mut config.pace, self.pace);
        set(&mut config.orphan_age, self.orphan_age);
        Ok(())
    }

    fn show(
        &self,
        config: &Config,
        catalog: &Catalog,
        seed: Seed,
        campaign: Option<Campaign>,
        plans: Vec<(Plan, Estimate)>,
    ) -> Exit {
        let preview = reports::Preview {
            seed,
            campaign,
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            plans,
            deadline: self.deadline,
            draws_runtime_later: config.runtimes.is_empty(),
        };
        terminal::print(&match self.format.format {
            Format::Markdown => preview.markdown(),
            Format::Json => preview.json(),
        });
        super::list::exit_for(catalog)
    }
}

fn job_count(text: &str) -> Result<usize, String> {
    match positive(text)? {
        jobs @ ..=MAX_JOBS => Ok(jobs),
        _ => Err(format!(
            "--jobs can be at most {MAX_JOBS}; use `campaign --shard` on more machines for more"
        )),
    }
}

fn deadline(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        length if length >= LEAST_DEADLINE => Ok(length),
        _ => Err(format!(
            "a deadline must be at least {}s",
            LEAST_DEADLINE.as_secs()
        )),
    }
}

fn label(text: &str) -> Result<String, String> {
    match text::line(text) {
        label if label.chars().count() <= MAX_LABEL_CHARS => Ok(label),
        _ => Err(format!("a label has at most {MAX_LABEL_CHARS} characters")),
    }
}

fn costs() -> Costs {
    serde_json::from_str(include_str!("../../costs.json")).expect("a script wrote it")
}

pub fn planner(config: &Config, choice: Choice) -> Planner {
    Planner {
        choice,
        regions: config.regions.clone(),
        runtimes: config.runtimes_or_usual(),
        count: config.count,
        quotas: config.quotas.clone(),
        pace: config.pace,
        costs: costs(),
    }
}
