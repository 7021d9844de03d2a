//! Runs one action in a sandbox, and works out what its failure says about the service.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentuity::client::Presence;
use agentuity::command::{Grant, Resource, Trouble};
use agentuity::versions::is_bug_of_another_action;

use super::bug::Bug;
use super::calls::{Handling, StepCalls};
use super::deadline::{Deadline, before};
use super::diagnosis::Diagnosis;
use super::log::{Log, Point};
use super::replay::Answers;
use super::sandboxes::{Sandbox, Sandboxes};
use super::script::Sent;
use super::{FetchUrl, Runtimes, tools};
use crate::action::{Action, ActionRunner, Tier};
use crate::check::{Agenda, Judgement, Progress, Selection, input_key};
use crate::draw::{Source, Tape};
use crate::finding::CaseStep;
use crate::limits::Limits;
use crate::policy::{Scope, Terms};
use crate::record::{CommandRecord, Event, Events, ServiceKind};
use crate::step::{Context, Failure, Outcome, Suggestion, Verdict};

pub(super) const HOME: &str = "/home/agentuity";

/// The scope of a host rule that a known bug of the CLI breaks too. With that bug's fingerprint, a
/// bug of the service would pass for known.
const BESIDE_A_CLI_BUG: &str = "not the CLI's";

/// The actions of a job, and the terms on which every step of it runs.
#[derive(Clone)]
pub struct StepRunner {
    pub actions: Arc<dyn ActionRunner>,
    pub limits: Limits,
    /// A simple command that takes longer is worth an enhancement.
    pub slow_call: Duration,
    pub runtimes: Runtimes,
    pub fetch_url: Arc<FetchUrl>,
    pub service: ServiceKind,
    pub deadline: Option<Deadline>,
    /// The labels of the bugs that a replay looks for.
    pub sought: Vec<String>,
}

/// One start of an action. It runs until a check fails or is skipped.
pub struct Step<'a> {
    pub sandbox: &'a Sandbox,
    pub action: &'a Action,
    pub selection: Selection,
    /// Why each of these set-ups could not be done before.
    pub lost_set_ups: BTreeMap<String, String>,
    pub source: Source,
    /// What the times of its commands are counted from.
    pub began: Instant,
    /// Where a failure is written at once, since examining it can be cut off, and under which run.
    pub record: Option<(Events, u64)>,
    /// Whether each command is written there too, as it ends.
    pub records_commands: bool,
    /// Whether the calls that only set up or observe take the fastest driver.
    pub takes_short_cuts: bool,
    /// The label of a bug that is looked for.
    pub sought: Option<&'a str>,
    /// When it is cut off, if that is before the job's time for testing ends.
    pub ends_at: Option<Instant>,
}

impl<'a> Step<'a> {
    /// A first start, which is not recorded and keeps to one driver.
    pub fn new(
        sandbox: &'a Sandbox,
        action: &'a Action,
        selection: Selection,
        source: Source,
    ) -> Self {
        Step {
            sandbox,
            action,
            selection,
            lost_set_ups: BTreeMap::new(),
            source,
            began: Instant::now(),
            record: None,
            records_commands: false,
            takes_short_cuts: false,
            sought: None,
            ends_at: None,
        }
    }
}

/// All that one start showed.
pub struct Observed {
    pub progress: Progress,
    /// What would run the same checks again, with the same draws.
    pub case_step: CaseStep,
    /// False if it was to repeat recorded draws, and asked for others.
    pub followed_its_tape: bool,
    pub ended: Ended,
    /// A 5xx that the action let pass before it failed for something else, or why that was not examined.
    pub earlier_bug: Option<Result<Box<Bug>, String>>,
    /// Whether it was skipped for a quota, a cap or a spent budget.
    pub lacked_a_sandbox: bool,
    /// Whether it was skipped although it applies.
    pub was_stopped: bool,
    pub sandboxes_made: u32,
    pub duration: Duration,
    pub last_call: Duration,
    pub commands: Vec<CommandRecord>,
    pub answers: Answers,
    /// Each with the scope of its fingerprint.
    pub suggestions: Vec<(String, Suggestion)>,
    pub notes: Vec<String>,
    pub assertions: u32,
    pub log: String,
    pub points: Vec<Point>,
    pub cells: BTreeSet<String>,
    /// Those that its calls named.
    pub runtimes: Vec<String>,
    /// Kept only where a bug is looked for.
    pub sent: Vec<Sent>,
    /// How the call with this number was judged wrong, if that is known.
    pub judged: Option<(usize, Judgement)>,
}

pub enum Ended {
    Pass,
    Skip(String),
    Fail(Box<Bug>),
    /// It failed, and its sandbox is gone: the service's doing, or someone else's.
    Vanished(Box<Bug>),
    /// It failed after a retry that may have made a call take effect twice.
    Disturbed(Box<Bug>),
    /// It failed, perhaps only for a poor image. This says why that is not known.
    Unexamined(String),
    /// The job's deadline came. This says which call seemed stuck, if one did.
    OutOfTime(Option<String>),
    PluginError(String),
    EnvironmentError(String, Option<Trouble>),
}

impl StepRunner {
    /// Whatever the action creates is deleted before this returns, unless time has run out.
    pub(super) async fn run(&self, sandboxes: &Sandboxes, step: Step<'_>) -> Observed {
        let Step {
            sandbox, action, ..
        } = step;
        let start = Instant::now();
        let name_stem = sandboxes.provisioning.fresh_name();
        let scope = Scope::new(Terms {
            sandbox_id: sandbox.id.clone(),
            org: sandboxes.client.org().to_owned(),
            region: sandboxes.spec.region.clone(),
            runtimes: self.runtimes.usable.clone(),
            grants: action.grants(),
            limits: self.limits.clone(),
            name_stem: name_stem.clone(),
        });
        let context = self.context(sandboxes, sandbox, action);
        let ends_at = step.ends_at.or(self.deadline.map(Deadline::for_testing));
        let agenda = Agenda::new(action, step.selection.clone(), step.lost_set_ups);
        let handling = Handling {
            incidental: if step.takes_short_cuts {
                &sandboxes.fastest
            } else {
                &sandboxes.client
            }
            .clone(),
            record: step.record.clone().filter(|_| step.records_commands),
            slow_call: self.slow_call,
            began: step.began,
            keeps_calls: step.sought.is_some(),
            sought: self
                .sought
                .iter()
                .cloned()
                .chain(step.sought.map(String::from))
                .collect(),
        };
        let calls = StepCalls::new(
            sandboxes.clone(),
            &sandbox.id,
            scope,
            handling,
            agenda.clone(),
        );
        if sandbox.is_unused() {
            calls.start_in_new(&sandbox.id);
        }
        let running = async {
            self.actions
                .run(
                    action,
                    context.await,
                    agenda.clone(),
                    step.source,
                    calls.clone(),
                )
                .await
        };
        let outcome = before(ends_at, running).await;
        let is_out_of_time = outcome.is_none();
        let outcome = outcome.unwrap_or_else(Outcome::cut_off);
        let duration = start.elapsed();
        let mut log = calls.take_log();
        let plugin = action.origin.scope.as_str();
        let (mut verdict, progress) = agenda.finish(outcome.verdict);
        log.keep_server_error(&mut verdict);
        let mut passed_over = log.passed_over(&verdict, &progress);
        if let Some(sought) = passed_over.take_if(|it| Some(it.label.as_str()) == step.sought) {
            verdict = Verdict::Fail(sought);
            log.blame_wrong_refusal();
        }
        let objection = log.objection().map(unexamined);
        log.settle(&verdict);
        let mut ended = match verdict {
            _ if is_out_of_time => {
                Ended::OutOfTime(objection.or_else(|| self.stuck_call(action, &log)))
            }
            Verdict::Pass => Ended::Pass,
            Verdict::Skip(reason) => Ended::Skip(reason),
            Verdict::PluginError(reason) => Ended::PluginError(reason),
            Verdict::EnvironmentError(reason) => Ended::EnvironmentError(reason, log.trouble),
            // A call that was never waited for may have met a rate limit or a lost login.
            Verdict::Fail(failure) if log.trouble.is_some() => {
                Ended::EnvironmentError(failure.actual, log.trouble)
            }
            Verdict::Fail(failure) => {
                if let (Some((events, run)), Some(check)) =
                    (step.record, last_check(&step.selection, &progress))
                {
                    events.emit(Event::Failing { run, check });
                }
                let unexamined = unexamined(&failure.label);
                let examined = self.examine(sandboxes, sandbox, action, failure, &progress, &log);
                before(self.deadline.map(Deadline::for_testing), examined)
                    .await
                    .unwrap_or(Ended::OutOfTime(Some(unexamined)))
            }
        };
        let mut earlier_bug = None;
        if let (Ended::Fail(_) | Ended::Skip(_) | Ended::Disturbed(_), Some(failure), None) =
            (&ended, passed_over, step.sought)
        {
            log.blame_wrong_refusal();
            let unexamined = unexamined(&failure.label);
            let examined = self.examine(sandboxes, sandbox, action, failure, &progress, &log);
            let in_time = before(self.deadline.map(Deadline::for_testing), examined);
            match (&ended, in_time.await) {
                // A poor image or a retry excuses the later failure, and not the 5xx.
                (Ended::Skip(_) | Ended::Disturbed(_), Some(examined)) => ended = examined,
                (_, Some(Ended::Fail(bug))) => earlier_bug = Some(Ok(bug)),
                (_, None) => earlier_bug = Some(Err(unexamined)),
                _ => {}
            }
        }
        let is_its_own = |name: &str| {
            name.strip_prefix(&name_stem)
                .is_some_and(|rest| rest.starts_with('-'))
        };
        before(ends_at, sandboxes.inventory.release(is_its_own)).await;

        let judgement = if log.rule_broken {
            log.judgement
        } else {
            progress.judgement.clone()
        };
        let judged = judgement.and_then(|it| Some((it.call.or(log.started.checked_sub(1))?, it)));
        let by_host = log.suggestions.into_iter().map(|it| (String::new(), it));
        let by_plugin = outcome
            .suggestions
            .into_iter()
            .map(|it| (plugin.to_owned(), it));
        let trusted = matches!(ended, Ended::Pass | Ended::Skip(_) | Ended::Fail(_))
            && !log.may_have_acted_twice;
        Observed {
            suggestions: by_host.chain(by_plugin).filter(|_| trusted).collect(),
            followed_its_tape: outcome.source.has_followed_its_tape(),
            case_step: CaseStep {
                runtime: log.runtimes.last().cloned(),
                ..case_step(action, step.selection, &progress, outcome.source.finish())
            },
            runtimes: log.runtimes,
            was_stopped: log.lacked_a_sandbox || log.met_a_changed_cli || progress.lacked_a_set_up,
            progress,
            ended,
            earlier_bug,
            lacked_a_sandbox: log.lacked_a_sandbox,
            sandboxes_made: log.sandboxes_made,
            duration,
            last_call: log.waits.last,
            commands: log.commands,
            answers: log.answers,
            notes: outcome.notes,
            assertions: outcome.assertions,
            log: outcome.log,
            points: log.points,
            cells: log.cells.reached,
            sent: log.sent,
            judged,
        }
    }

    fn stuck_call(&self, action: &Action, log: &Log) -> Option<String> {
        let patience = self.patience().filter(|_| action.tier != Tier::Slow)?;
        log.waits.stuck(patience, self.slow_call)
    }

    /// What has been waited for so long when the deadline comes is stuck.
    pub(super) fn patience(&self) -> Option<Duration> {
        Some(self.deadline?.stuck_after(self.slow_call))
    }

    /// Tells a plain bug from a sandbox that has gone, a poor image, a retry's doing and an outage.
    async fn examine(
        &self,
        sandboxes: &Sandboxes,
        sandbox: &Sandbox,
        action: &Action,
        failure: Failure,
        progress: &Progress,
        log: &Log,
    ) -> Ended {
        let scope = if !log.rule_broken {
            &action.origin.scope
        } else if is_bug_of_another_action(&action.id, &failure.label) {
            BESIDE_A_CLI_BUG
        } else {
            ""
        };
        let mut bug = Bug::new(scope, failure, log.evidence.clone(), log.commands.clone());
        bug.broke_host_rule = log.rule_broken;
        let is_made = |id: &String| {
            log.commands
                .iter()
                .flat_map(|it| &it.made)
                .any(|(_, made)| made == id)
        };
        let called = log.evidence.as_ref().and_then(|it| it.sandbox.as_ref());
        let actions_own = called.filter(|id| is_made(id) && !log.deleted.contains(*id));
        for id in actions_own.into_iter().chain([&sandbox.id]) {
            if sandboxes.fastest.presence(Resource::Sandbox, id).await == Presence::Gone {
                return Ended::Vanished(Box::new(bug));
            }
        }
        let used = log
            .tools
            .iter()
            .filter(|(check, _)| check.is_none() || *check == progress.place.check);
        let used = used.map(|(_, tool)| *tool).collect();
        if !log.rule_broken
            && let Some(tool) = tools::find_unusable(sandboxes, &sandbox.id, &used).await
        {
            let lack = format!("the runtime's `{tool}` is missing or fails");
            match tools::image_lacks(sandboxes, action, tool).await {
                Some(true) => return Ended::Skip(lack),
                Some(false) => {}
                None => {
                    return Ended::Unexamined(format!(
                        "{lack}, and no fresh sandbox could be had to tell whether that is why {}",
                        bug.failure.label
                    ));
                }
            }
        }
        let diagnosis = Diagnosis {
            sandboxes,
            sandbox: &sandbox.id,
            command_time: self.limits.command_time,
        };
        match bug.server_error() {
            Some(status) => bug = diagnosis.simplest_server_error(bug, status).await,
            // Doing something twice does not explain a server error.
            None if log.may_have_acted_twice => return Ended::Disturbed(Box::new(bug)),
            None => {}
        }
        let wrong = log.wrong_reply(&bug.failure);
        if let (Some(wrong), None, true) = (wrong, bug.outage, action.origin.scope.is_empty()) {
            diagnosis.add_causes(&mut bug, wrong).await;
        }
        if !bug.broke_host_rule && bug.outage.is_none() {
            let error = wrong.map_or("", |it| &it.masked_error);
            bug.add_assertion(&action.origin.scope, error, &progress.explained_by);
        }
        Ended::Fail(Box::new(bug))
    }

    async fn context(&self, sandboxes: &Sandboxes, sandbox: &Sandbox, action: &Action) -> Context {
        let driver = sandboxes.client.capabilities();
        // A variable's name cannot hold `-`. It becomes `__`, so that `a-b` and `a_b` stay apart.
        let id = action.id.to_ascii_lowercase().replace('-', "__");
        let prefix = format!("fuzz_{id}_{}_", sandbox.next_round(action));
        Context {
            sandbox_id: sandbox.id.clone(),
            sandbox_name: sandbox.name.clone(),
            region: sandboxes.spec.region.clone(),
            runtime: sandboxes.spec.runtime.clone(),
            runtimes: self.runtimes.usable.clone(),
            folder: format!("{HOME}/{}", prefix.trim_end_matches('_')),
            prefix,
            driver: driver.kind.to_string(),
            cli_version: driver.cli_version.as_ref().map(ToString::to_string),
            cli_quirks: driver.quirks.names(),
            local: self.service == ServiceKind::InProcess,
            fetch_url: if action.grants().contains(&Grant::Network) {
                self.fetch_url.if_reachable(action).await
            } else {
                None
            },
        }
    }
}

pub(super) fn unexamined(label: &str) -> String {
    format!("the deadline came before a failure could be examined: {label}")
}

/// What fails between two checks is taken for the set-up of the next.
fn last_check(selection: &Selection, progress: &Progress) -> Option<String> {
    let has_passed = |id: &&String| progress.passed.iter().any(|it| it.id == **id);
    (progress.place.check.as_ref())
        .or_else(|| selection.checks.iter().find(|id| !has_passed(id)))
        .cloned()
}

/// Only the checks that ran, and of the last one's inputs only that which it ended on.
fn case_step(
    action: &Action,
    mut selection: Selection,
    progress: &Progress,
    tape: Tape,
) -> CaseStep {
    let passed = progress.passed.iter().map(|it| it.id.clone());
    let last = last_check(&selection, progress);
    let input = last
        .as_ref()
        .zip(progress.place.input.as_ref())
        .map(|(check, kind)| input_key(check, kind));
    if let (Some(check), Some(_)) = (&last, &input) {
        let others = progress
            .inputs_passed
            .iter()
            .filter(|it| it.starts_with(&input_key(check, "")));
        selection.inputs_left_out.extend(others.cloned());
    }
    selection.checks = passed.chain(last).collect();
    CaseStep {
        action: action.into(),
        selection,
        input,
        runtime: None,
        pause_ms: None,
        tape,
    }
}
