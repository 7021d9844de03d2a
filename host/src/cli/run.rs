//! `fuzz-host run` and `fuzz-host campaign`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use itertools::Itertools;

use super::args::{Format, FormatArgs, PluginArgs, ServiceArgs, positive, set, words};
use super::launch::Launch;
use crate::config::{Config, Pace, parse_duration};
use crate::exit::Exit;
use crate::plan::{Candidate, Choice, Plan, Planner, Seed, Steering};
use crate::record::JobKind;
use crate::run::{self, Campaign, Options, Shard};
use crate::{report, terminal};

const DEFAULT_RUNS: u64 = 30;

/// Each job may hold a CLI of 120 MB or more.
const MAX_JOBS: usize = 256;

/// How many plans a campaign's `--dry-run` shows at most.
const MAX_PLANS_SHOWN: usize = 1000;

#[derive(Args)]
pub struct RunArgs {
    /// Decides the region, the sandbox, the actions and their inputs [default: random]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_SEED")]
    seed: Option<Seed>,

    /// Use this region, or one of these [default: the seed picks usw, usc or use]
    #[arg(long, value_name = "R", env = "FUZZ_HOST_REGION")]
    region: Vec<String>,

    /// Use this runtime, or one of these [default: the seed picks bun:1, python:3.14 or node:22]
    #[arg(long, value_name = "NAME", env = "FUZZ_HOST_RUNTIME")]
    runtime: Vec<String>,

    /// How many actions the seed picks [default: 10]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_COUNT", value_parser = positive)]
    count: Option<usize>,

    /// Run exactly these: ids, categories, `core`, `all` or `slow`. Quotas do not apply
    #[arg(long, value_name = "A1,B2", env = "FUZZ_HOST_ACTIONS")]
    actions: Vec<String>,

    /// Leave out these actions or categories
    #[arg(long, value_name = "A1,F", env = "FUZZ_HOST_EXCLUDE")]
    exclude: Vec<String>,

    /// Whether there are pauses between steps [default: seeded]
    #[arg(long, env = "FUZZ_HOST_PACE", ignore_case = true)]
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

    /// Print the plan and call nothing
    #[arg(long)]
    dry_run: bool,

    /// Delete fuzz-test-* sandboxes and snapshots older than this; 0 takes all [default: 30m]
    #[arg(long, value_name = "AGE", env = "FUZZ_HOST_ORPHAN_AGE", value_parser = parse_duration)]
    orphan_age: Option<Duration>,

    /// The most sandboxes alive at once [default: for each job, one and `limits.sandboxes`]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_MAX_SANDBOXES", value_parser = positive)]
    max_sandboxes: Option<usize>,

    /// The folder of this record [default: a new one in the state folder]
    #[arg(long, value_name = "DIR", env = "FUZZ_HOST_OUT")]
    out: Option<PathBuf>,

    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

#[derive(Args)]
pub struct CampaignArgs {
    /// How many runs, in all shards together [default: 30, unless --duration is given]
    #[arg(long, value_name = "N", env = "FUZZ_HOST_RUNS", value_parser = positive)]
    runs: Option<usize>,

    /// Start no run after this long
    #[arg(long, value_name = "D", env = "FUZZ_HOST_DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,

    /// How many runs at once
    #[arg(long, value_name = "N", env = "FUZZ_HOST_JOBS", default_value_t = 4, value_parser = positive)]
    jobs: usize,

    /// Do one of N parts of the runs, and file nothing. Give every part the same --seed
    #[arg(long, value_name = "I/N", env = "FUZZ_HOST_SHARD")]
    shard: Option<Shard>,

    #[command(flatten)]
    run: RunArgs,
}

pub async fn run(args: RunArgs, config: Config) -> Result<Exit> {
    let (planner, launch) = args.resolve(config, 1).await?;
    let plan = planner.plan(launch.seed);
    if args.dry_run {
        return Ok(args.show(&launch, &[plan]));
    }
    let launch = Launch {
        regions: vec![plan.sandbox.region.clone()],
        ..launch
    };
    let record = launch
        .conduct(async |job| _ = run::execute(job.clone(), 0, plan).await)
        .await?;
    args.format.print(&record);
    Ok(record.exit())
}

pub async fn campaign(
    CampaignArgs {
        runs,
        duration,
        jobs,
        shard,
        run: args,
    }: CampaignArgs,
    config: Config,
) -> Result<Exit> {
    ensure!(
        jobs <= MAX_JOBS,
        "--jobs can be at most {MAX_JOBS}; use --shard on more machines for more"
    );
    let runs = runs
        .map(|runs| runs as u64)
        .or(duration.is_none().then_some(DEFAULT_RUNS));
    let campaign = Campaign {
        runs,
        duration,
        jobs: jobs.min(args.max_sandboxes.unwrap_or(jobs)),
        shard,
    };
    let (planner, launch) = args.resolve(config, jobs).await?;
    let launch = Launch {
        kind: JobKind::Campaign,
        runs: campaign.size(),
        shard: shard.map(|shard| shard.to_string()),
        files: launch.files && shard.is_none(),
        ..launch
    };
    let plans = Steering::new(planner, launch.seed);
    if args.dry_run {
        return Ok(args.show(
            &launch,
            &campaign
                .share(plans)
                .map(|(_, plan)| plan)
                .take(MAX_PLANS_SHOWN)
                .collect_vec(),
        ));
    }
    let record = launch
        .conduct(async |job| campaign.conduct(job, plans).await)
        .await?;
    args.format.print(&record);
    Ok(record.exit())
}

impl RunArgs {
    async fn resolve(&self, mut config: Config, jobs: usize) -> Result<(Planner, Launch)> {
        let start = Instant::now();
        self.apply(&mut config)?;
        let catalog = Arc::new(self.plugins.load(&config).await?);
        let loaded = catalog.actions().iter().map(Candidate::from).collect_vec();
        // An action may be unknown because its plugin did not load.
        let choice =
            Choice::new(&loaded, &words(&self.actions), &config.exclude).inspect_err(|_| {
                catalog
                    .problems()
                    .iter()
                    .for_each(|problem| terminal::error(problem))
            })?;
        for category in config
            .quotas
            .keys()
            .filter(|category| !loaded.iter().any(|it| it.is_in(category)))
        {
            terminal::warn(&format!(
                "the quota for `{category}` has no effect, since no action is in that category; `fuzz-host list` shows them"
            ));
        }
        let launch = Launch {
            kind: JobKind::Run,
            service: self.service.clone(),
            catalog,
            options: Options {
                keep_going: self.keep_going,
                triage: !self.no_triage,
                max_live_sandboxes: self
                    .max_sandboxes
                    .unwrap_or(jobs.saturating_mul(config.limits.sandboxes.saturating_add(1))),
            },
            seed: self
                .seed
                .unwrap_or_else(|| Seed(rand::random::<u32>().into())),
            runs: Some(1),
            shard: None,
            actions: choice
                .candidates()
                .iter()
                .map(|candidate| candidate.action.id.clone())
                .collect(),
            sought: Vec::new(),
            regions: config.regions.clone(),
            files: !self.no_file,
            fail_on_known: self.fail_on_known,
            out: self.out.clone(),
            observer: Some(Box::new(terminal::Progress::new())),
            config: config.clone(),
            start,
        };
        Ok((Planner { config, choice }, launch))
    }

    fn apply(&self, config: &mut Config) -> Result<()> {
        self.service.apply(config);
        let lists = [
            ("--region", &self.region),
            ("--runtime", &self.runtime),
            ("--actions", &self.actions),
        ];
        for (flag, list) in lists {
            ensure!(
                list.is_empty() || !words(list).is_empty(),
                "{flag} is empty; give it a value, or leave it out"
            );
        }
        let given = |list: &[String]| (!list.is_empty()).then(|| words(list));
        set(
            &mut config.regions,
            given(&self.region).map(|regions| regions.iter().map(|it| it.to_lowercase()).collect()),
        );
        set(&mut config.runtimes, given(&self.runtime));
        set(&mut config.exclude, given(&self.exclude));
        set(&mut config.count, self.count);
        set(&mut config.pace, self.pace);
        set(&mut config.orphan_age, self.orphan_age);
        Ok(())
    }

    fn show(&self, launch: &Launch, plans: &[Plan]) -> Exit {
        terminal::print(&match self.format.format {
            Format::Markdown => report::plans_markdown(plans),
            Format::Json => report::plans_json(launch.kind, launch.seed, plans),
        });
        super::list::exit_for(&launch.catalog)
    }
}
