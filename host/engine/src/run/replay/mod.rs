//! Runs recorded draws again, to see whether a bug is still there.

mod attempts;
mod controls;
mod whole;

use agentuity::DriverKind;
use anyhow::{Result, bail, ensure};
use itertools::Itertools;

pub(super) use self::attempts::Attempt;
pub use self::attempts::Tested;
pub use self::controls::CONTROLS;
pub(super) use self::controls::{Answers, Controls};
use self::whole::CleanRun;
use super::phases::Judged;
use super::{Job, StepRunner};
use crate::finding::{Blame, Case, CaseStep, Finding, Token, Way};
use crate::plan::Seed;
use crate::record::{Header, JobKind, Record, ServiceKind};

/// How often a bug must stay away before it counts as gone. One that shows half the time passes so
/// many in under 1% of replays, and it may well have shown in every confirmation.
const TRIES: usize = 7;
/// The same for one that shows a quarter of the time.
const INTERMITTENT_TRIES: usize = 17;

pub(super) const OTHER_SERVICE: &str =
    "it was found on another service, and an emulator does not have that one's bugs";

const UNSURE_REPLAY: &str = "the record is that of a replay which could not tell";

/// What to run again.
pub struct Replay {
    pub seed: Seed,
    /// The one that it was recorded with.
    pub driver: DriverKind,
    cli_version: Option<String>,
    /// Where it was recorded. An old case does not say.
    service: Option<ServiceKind>,
    /// Known only for a record from outside this process.
    endpoint: Option<String>,
    /// Why its record may lack a bug, if it may.
    gap: Option<&'static str>,
    /// How many known bugs of the record are not replayed.
    left_out: usize,
    bugs: Vec<Sought>,
    /// What is replayed if there is no bug.
    clean_runs: Vec<CleanRun>,
}

/// The cases that showed one bug, to be tried in turn until one still does.
struct Sought {
    token: Token,
    cases: Vec<Case>,
}

impl Replay {
    /// Each of the record's bugs, or all its steps if it has none.
    pub fn of_record(record: &Record) -> Result<Self> {
        let findings = record
            .findings
            .iter()
            .map(|entry| &entry.finding)
            .filter(|finding| finding.is_bug());
        // A run that failed for a new bug is replayed for that one, not for known ones beside it.
        let any_new = findings
            .clone()
            .any(|finding| record.header.counts(finding));
        let is_left_out = |it: &&Finding| any_new && !record.header.counts(it);
        let left_out = findings.clone().filter(is_left_out).count();
        let bugs: Vec<Sought> = (findings.filter(|it| !is_left_out(it)))
            .map(|finding| {
                let mut bug = Sought::of(Token::new(finding, &record.header));
                if bug.cases.iter().all(|it| it.steps != finding.case.steps) {
                    bug.cases.push(finding.case.clone());
                }
                bug
            })
            .collect();
        let could_not_tell =
            record.header.kind == JobKind::Replay && record.main_problem().is_some();
        ensure!(
            !(could_not_tell && bugs.is_empty()),
            "{UNSURE_REPLAY}; replay what that one was given"
        );
        let gap = (record.why_incomplete()).or(could_not_tell.then_some(UNSURE_REPLAY));
        if let (Some(gap), true) = (gap, bugs.is_empty()) {
            bail!(
                "{gap}, and it holds no bug; `fuzz-host run --seed {}` repeats the job",
                record.header.seed
            );
        }
        let clean_runs = match bugs[..] {
            [] => CleanRun::all_in(record)?,
            _ => Vec::new(),
        };
        ensure!(
            !bugs.is_empty() || !clean_runs.is_empty(),
            "the record has no bug and no steps to replay; `fuzz-host run --seed` repeats any run"
        );
        Ok(Replay {
            seed: record.header.seed,
            driver: record.header.driver,
            cli_version: record.header.cli_version.clone(),
            service: Some(record.header.service()),
            endpoint: Some(record.header.endpoint.clone())
                .filter(|_| record.header.local.is_none()),
            gap,
            left_out,
            bugs,
            clean_runs,
        })
    }

    pub fn of_token(token: Token) -> Self {
        Replay {
            seed: token.seed,
            driver: token.driver(),
            cli_version: token.cli_version.clone(),
            service: token.service,
            endpoint: None,
            gap: None,
            left_out: 0,
            bugs: vec![Sought::of(token)],
            clean_runs: Vec::new(),
        }
    }

    pub fn labels(&self) -> Vec<String> {
        self.bugs.iter().map(|it| it.token.label.clone()).collect()
    }

    pub fn regions(&self) -> Vec<String> {
        self.cases()
            .map(|case| case.sandbox.region.clone())
            .collect()
    }

    pub fn runtimes(&self) -> Vec<String> {
        self.cases()
            .map(|case| case.sandbox.runtime.clone())
            .collect()
    }

    /// Why the bug could stay away from this driver and service although it is still there.
    fn blind_spot(&self, token: &Token, job: &Job) -> Option<&'static str> {
        if self.gap.is_some() {
            self.gap
        } else if self.service > Some(job.steps.service) {
            Some(OTHER_SERVICE)
        } else {
            job.cannot_show(token)
        }
    }

    fn cases(&self) -> impl Iterator<Item = &Case> {
        let of_bugs = self.bugs.iter().flat_map(|bug| &bug.cases);
        of_bugs.chain(self.clean_runs.iter().map(|run| &run.case))
    }

    /// What differs from when the draws were recorded, and so may change what they mean.
    fn changes(&self, now: &Header, steps: &StepRunner) -> Vec<String> {
        let (mut changes, cli_version) = (Vec::new(), &now.cli_version);
        if let Some(then) = self.endpoint.as_ref().filter(|it| **it != now.endpoint) {
            changes.push(format!(
                "This was recorded at {then}, and the result is about {}.",
                now.service_name()
            ));
        }
        if self.service.is_none() && steps.service == ServiceKind::InProcess {
            changes.push("This case does not say where it was found. Under --local, the result is about the emulator alone.".to_owned());
        }
        if *cli_version != self.cli_version {
            let name = |version: &Option<String>| {
                version
                    .as_ref()
                    .map_or("no CLI".to_owned(), |version| format!("CLI {version}"))
            };
            changes.push(format!(
                "The CLI has changed: this was recorded with {} and is replayed with {}.",
                name(&self.cli_version),
                name(cli_version)
            ));
        }
        for CaseStep { action, .. } in self.cases().flat_map(|case| &case.steps) {
            let change = format!(
                "The plugin {} has changed since this was recorded, so the same draws may do something else.",
                action.plugin
            );
            if steps
                .actions
                .find(&action.id)
                .is_some_and(|now| now.origin.sha256 != action.sha256)
            {
                changes.push(change);
            }
        }
        changes.into_iter().unique().collect()
    }
}

impl Job {
    /// Why a case that passes in this job says nothing of its bug, if it does not.
    pub(super) fn cannot_show(&self, token: &Token) -> Option<&'static str> {
        let (found_through, driver) = (token.driver(), self.client.capabilities().kind);
        let is_any_drivers = found_through == driver || token.blame == Some(Blame::Service);
        let is_taken_over = token.case.steps.iter().any(|step| {
            let today = self.steps.actions.find(&step.action.id);
            today.is_some_and(|it| !it.origin.is_that_of(&step.action))
        });
        token.why_it_proves_nothing().or(match found_through {
            _ if is_taken_over => Some("another plugin has its action's id now"),
            DriverKind::Cli | DriverKind::Api if driver == DriverKind::Sdk => Some(
                "it was not found through the SDK, which sends other requests; replay it with --driver cli or api",
            ),
            _ if token.way() != Way::Client && self.fastest.capabilities().is_slow => Some(
                "it may be a race that the CLI is too slow for; replay it without --all-cli, and with AGENTUITY_API_KEY set",
            ),
            DriverKind::Cli if !is_any_drivers => Some(
                "it was found through the CLI, and may be the CLI's own; replay it with --driver cli",
            ),
            DriverKind::Sdk if !is_any_drivers => Some(
                "it was found through the SDK, and may be the SDK's own; replay it with --driver sdk",
            ),
            _ if self.has_an_older_client_than(token) && !self.can_bypass_the_cli(token) => {
                Some("it was found through a newer CLI or SDK, which may send other requests")
            }
            _ if self.leaves_out_a_runtime_of(token) => Some(
                "one of its checks met it with a runtime that this job leaves out",
            ),
            DriverKind::Cli | DriverKind::Sdk | DriverKind::Api => None,
        })
    }

    /// Whether the bug is known to show in direct calls, and this job can make those.
    fn can_bypass_the_cli(&self, token: &Token) -> bool {
        token.blame == Some(Blame::Service) && self.has_short_cuts()
    }

    /// Some checks take the job's runtimes for their kinds of input.
    fn leaves_out_a_runtime_of(&self, token: &Token) -> bool {
        let met_by = token.met_by.with(&token.case);
        met_by
            .kinds_of_input()
            .any(|it| self.steps.runtimes.leaves_out(it))
    }

    fn has_an_older_client_than(&self, token: &Token) -> bool {
        let driver = self.client.capabilities();
        let versions = [
            (&driver.cli_version, &token.cli_version),
            (&driver.sdk_version, &token.sdk_version),
        ];
        versions.into_iter().any(|(now, then)| {
            let then = then.as_ref().and_then(|it| it.parse().ok());
            now.is_some() && *now < then
        })
    }

    /// Each attempt twice if there are short cuts: they miss a bug of the CLI, and the CLI a short race.
    pub(super) fn in_each_way(
        &self,
        token: &Token,
        attempts: Vec<Attempt>,
    ) -> impl Iterator<Item = Attempt> + use<> {
        let quick_way = match token.way() {
            _ if self.has_an_older_client_than(token) && self.can_bypass_the_cli(token) => {
                Way::Direct
            }
            Way::Client | Way::ShortCuts => Way::ShortCuts,
            Way::Direct => Way::Direct,
        };
        let sought = (token.label.clone(), token.met_by.with(&token.case));
        let ways = [Way::Client]
            .into_iter()
            .chain(self.has_short_cuts().then_some(quick_way));
        attempts
            .into_iter()
            .cartesian_product(ways)
            .map(move |(mut attempt, way)| {
                attempt.assignment.sought = Some(sought.clone());
                attempt.assignment.way = way;
                attempt
            })
    }
}

impl Sought {
    fn of(token: Token) -> Self {
        let tries = if token.intermittent {
            INTERMITTENT_TRIES
        } else {
            TRIES
        };
        Sought {
            cases: vec![token.case.clone(); tries],
            token,
        }
    }
}

impl Job {
    pub async fn replay(&self, replay: Replay) {
        for change in replay.changes(&self.findings.job, &self.steps) {
            tracing::warn!("{change}");
            self.events.note(change);
        }
        if replay.left_out > 0 {
            self.events.note(format!(
                "Only the record's new bugs are replayed. Known ones that are left out: {}.",
                replay.left_out
            ));
        }
        let mut runs = 0;
        for clean in &replay.clean_runs {
            self.replay_whole(runs, clean).await;
            runs += 1;
        }
        for Sought { token, cases } in &replay.bugs {
            let label = &token.label;
            let attempts_of = |case| Attempt::all_of(case, token.seed, &*self.steps.actions);
            let blind_spot = replay.blind_spot(token, self);
            // A case is repeated only to show that its bug is gone, which a blind replay cannot.
            let cases = cases.iter().dedup_by(|a, b| blind_spot.is_some() && a == b);
            let others = Attempt::beyond_the_case(token, &*self.steps.actions);
            let attempts = cases.flat_map(attempts_of).chain(others).collect();
            let mut doubt = None;
            let mut attempts = self.in_each_way(token, attempts);
            let mut controls = Controls::new(token, &*self.steps.actions, &[]);
            while let Some(attempt) = attempts.next().or_else(|| controls.next_attempt()) {
                if self.should_stop() {
                    doubt.get_or_insert_with(|| "the replay was stopped".to_owned());
                }
                if doubt.is_some() || self.findings.has_met(label).await {
                    break;
                }
                let outcome = self
                    .conduct(runs, attempt.assignment.clone(), Judged::ByCaller)
                    .await;
                runs += 1;
                controls.learn(&attempt, &outcome.tested);
                doubt = (attempt.doubt(label, &outcome)).or_else(|| attempt.why_outdated(&outcome));
            }
            if self.findings.has_met(label).await {
                continue;
            }
            if let Some(doubt) = doubt.as_deref().or(blind_spot) {
                self.events.problem(format!(
                    "cannot tell whether “{label}” is gone, because {doubt}"
                ));
            } else if token.intermittent {
                self.events.note(format!("“{label}” did not show every time when it was found, so it may need what a replay lacks, such as load."));
            }
        }
    }
}
