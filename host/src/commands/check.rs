//! `fuzz-host check`.

use std::path::PathBuf;
use std::sync::Arc;

use agentuity::DriverKind;
use anyhow::{Context, Result, ensure};
use clap::Args;
use engine::action::{Action, ActionRunner, Grant, Tier};
use engine::check::Selection;
use engine::exit::Exit;
use engine::plan::{Candidate, Choice};
use engine::record::Record;
use engine::review::Review;
use engine::run::{Job, Options};
use itertools::Itertools;
use runtime::Catalog;
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use text::count;
use text::markdown::inline;

use crate::args::{self, Format, FormatArgs, ServiceArgs, positive, some_words};
use crate::config::Config;
use crate::job::{Goal, StartedJob, Testing};
use crate::terminal;

#[derive(Args)]
pub struct CheckArgs {
    /// The plugin's .wasm file
    file: PathBuf,

    /// On how many seeds each action runs, twice on each
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = positive)]
    seeds: usize,

    /// Run only these actions or checks [default: all but the slow ones]
    #[arg(long, value_name = "A1,B2")]
    actions: Vec<String>,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn check(mut args: CheckArgs, mut config: Config) -> Result<Exit> {
    args.service.local = true;
    config.driver = None;
    args.service.apply(&mut config);
    config.driver.get_or_insert(DriverKind::Api);

    let catalog = Arc::new(args.load(&config).await?);
    let loaded = super::list::exit_for(&catalog);
    let actions = catalog
        .actions()
        .iter()
        .filter(|action| !action.origin.bundled)
        .cloned()
        .collect_vec();
    if actions.is_empty() {
        return Ok(loaded);
    }
    let chosen = args.choose(&actions)?;
    let planner = super::run::planner(&config, Choice::Listed(Vec::new()));

    let has_faults = !args.service.emulator.faults.is_empty();
    let mut reviews = Vec::new();
    let review_all = async |job: &Job| {
        for checks @ (action, _) in &chosen {
            terminal::say(&format!(
                "Checking {} on {}",
                action.id,
                count(args.seeds, "seed")
            ));
            reviews.push(Review::of(job, &planner, checks, args.seeds, has_faults).await?);
        }
        Ok(())
    };
    let mut record = on_emulator(&args.service, &config, &catalog, review_all).await?;
    if record.exit() == Exit::Clean && reviews.iter().any(Review::has_suspects) {
        args.service.emulator.faults.clear();
        let retry_all = async |job: &Job| {
            for (review, checks) in reviews.iter_mut().zip(&chosen) {
                review.retry_without_faults(job, &planner, checks).await?;
            }
            Ok(())
        };
        record = on_emulator(&args.service, &config, &catalog, retry_all).await?;
    }
    record
        .problems
        .iter()
        .filter(|problem| !catalog.problems().contains(problem))
        .for_each(|problem| terminal::error(problem));
    args.print(&actions, &reviews, &record.problems)?;
    Ok(match record.exit() {
        Exit::Clean => Review::exit(&reviews),
        exit => exit,
    })
}

/// Does `work` as a job whose record is thrown away. Its `Err` becomes a problem of that record.
async fn on_emulator(
    service: &ServiceArgs,
    config: &Config,
    catalog: &Arc<Catalog>,
    work: impl AsyncFnOnce(&Job) -> Result<(), String>,
) -> Result<Record> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let testing = Testing {
        catalog: catalog.clone(),
        scheduler: Default::default(),
        options: Options::default(),
        max_live_sandboxes: usize::MAX,
        regions: Vec::new(),
        runtimes: Vec::new(),
        retests: None,
    };
    let out = Some(scratch.path().join("record"));
    let job = StartedJob::start(Goal::default(), service, config, out).await?;
    let work = async |job: &Arc<Job>| {
        if let Some(Err(cause)) = job.cancel.run_until_cancelled(work(job)).await {
            job.events.problem(cause);
        }
    };
    Ok(job.conduct_quietly(testing, work).await)
}

impl CheckArgs {
    /// With every grant, since the emulator has no network, no one else's data and no real tasks.
    async fn load(&self, config: &Config) -> Result<Catalog> {
        ensure!(
            self.file.exists(),
            "{} does not exist; name a plugin's .wasm file",
            self.file.display()
        );
        let mut sources = args::sources(config);
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let permission = sources.permissions.entry(name.into_owned()).or_default();
        (permission.grants, permission.sha256) = (Grant::iter().collect(), None);
        Catalog::load_file(&self.file, sources).await
    }

    fn choose<'a>(&self, actions: &'a [Action]) -> Result<Vec<(&'a Action, Selection)>> {
        let Some(wanted) = some_words("--actions", &self.actions)? else {
            let (slow, quick): (Vec<_>, _) =
                actions.iter().partition(|action| action.tier == Tier::Slow);
            for action in slow {
                terminal::warn(&format!(
                    "{} is slow, so it runs only if --actions names it",
                    action.id
                ));
            }
            let whole = |action: &'a Action| (action, Selection::of(&action.checks));
            return Ok(quick.into_iter().map(whole).collect());
        };
        let candidates = actions.iter().map(Candidate::from).collect_vec();
        let choice = Choice::new(&candidates, &wanted, &[], &[])?;
        let chosen = |action: &'a Action| {
            let candidate = choice.candidates().find(|it| it.action.id == action.id)?;
            Some((action, Selection::of(&candidate.checks)))
        };
        Ok(actions.iter().filter_map(chosen).collect())
    }

    fn print(&self, actions: &[Action], reviews: &[Review], problems: &[String]) -> Result<()> {
        let origin = &actions[0].origin;
        terminal::print(&match self.format.format {
            Format::Json => {
                let mut listing: Value =
                    serde_json::from_str(&reports::actions_json(actions, problems))?;
                listing["reviews"] = json!(reviews);
                format!("{listing:#}\n")
            }
            Format::Markdown => {
                let wanted = actions
                    .iter()
                    .flat_map(|action| &action.wants)
                    .sorted()
                    .dedup()
                    .join(", ");
                format!(
                    "## {}\n\n**Interface**: fits this fuzz-host\n**SHA-256**: {}\n**Grants wanted**: {}\n\n{}\n### On the emulator\n\n{}\n",
                    inline(&origin.name),
                    origin.sha256,
                    if wanted.is_empty() { "none" } else { &wanted },
                    reports::actions_markdown(actions),
                    reviews.iter().map(Review::markdown).join("\n"),
                )
            }
        });
        Ok(())
    }
}
