//! Turns what runs see into findings, and tells new ones from known ones.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use agentuity::CallError;
use agentuity::versions::Quirks;
use futures::TryFutureExt;
use jiff::Timestamp;
use text::secrets::excerpt;
use tokio::sync::{Mutex, OnceCell};

use super::bug::Bug;
use super::exchange::MAX_OUTPUT_CHARS;
use crate::check::Check;
use crate::filing::{Index, Task, Tracker};
use crate::finding::{
    Case, Causes, Finding, FindingType, Fingerprint, Known, Priority, TaskState, Way,
    replay_command,
};
use crate::plan::{ActionRef, Seed};
use crate::record::{CommandRecord, Event, Events, Header, JobKind, Recorder};
use crate::step::Suggestion;

/// A task's title has room for far more, but nobody reads it.
const MAX_LABEL_CHARS: usize = 200;

/// Each enhancement keeps only its step's last commands, since a step may make a hundred of them.
const MAX_ENHANCEMENT_COMMAND_BYTES: usize = 4000;

/// Where something was found.
#[derive(Clone, Debug)]
pub struct FoundAt {
    pub action: ActionRef,
    pub check: Option<Check>,
    pub seed: Seed,
    pub sandbox_id: Option<String>,
    /// The sandbox, and the steps that it has run so far.
    pub case: Case,
    /// The configuration that would let the action's plugin file, if it may not.
    pub needs_grant: Option<String>,
}

impl FoundAt {
    pub fn bug(&self, bug: &Bug) -> Finding {
        let last = bug.evidence.as_ref().map(|evidence| &evidence.record);
        let failure = &bug.failure;
        let [label, expected, actual] = [&failure.label, &failure.expected, &failure.actual];
        let finding = self.finding(bug.fingerprint.clone(), [label, expected, actual]);
        let is_its_own = |it: &&CommandRecord| {
            it.set_up.is_some()
                || it.check.is_none()
                || it.check.as_ref() == self.check.as_ref().map(|check| &check.id)
        };
        Finding {
            finding_type: FindingType::Bug,
            priority: match finding.is_only_expected() {
                true => Priority::Low,
                false => failure.kind.into(),
            },
            exit_code: last.and_then(|last| last.exit_code),
            output: last.map(|last| last.output.clone()).unwrap_or_default(),
            session_id: last.and_then(|last| last.session_id.clone()),
            commands: bug
                .commands
                .iter()
                .filter(is_its_own)
                .flat_map(|it| it.lines.clone())
                .collect(),
            case: self.case.clone(),
            causes: bug.causes.clone(),
            ..finding
        }
    }

    pub fn enhancement(&self, scope: &str, it: &Suggestion, commands: &[CommandRecord]) -> Finding {
        let fingerprint = Fingerprint::new(scope, &it.label, "enhancement", "");
        let mut bytes = 0;
        let lines = commands.iter().flat_map(|command| &command.lines);
        let fits = |line: &&String| {
            bytes += line.len();
            bytes <= MAX_ENHANCEMENT_COMMAND_BYTES
        };
        let mut last: Vec<_> = lines.rev().take_while(fits).cloned().collect();
        last.reverse();
        Finding {
            commands: last,
            ..self.finding(fingerprint, [&it.label, &it.better, &it.current])
        }
    }

    /// An enhancement with no commands. Only bugs are replayed, so its case has no steps.
    fn finding(&self, fingerprint: Fingerprint, [label, expected, actual]: [&str; 3]) -> Finding {
        Finding {
            fingerprint,
            finding_type: FindingType::Enhancement,
            priority: Priority::Low,
            label: title_of(label),
            action: self.action.clone(),
            check: self.check.clone(),
            seed: self.seed,
            sandbox: self.case.sandbox.clone(),
            sandbox_id: self.sandbox_id.clone(),
            expected: excerpt(expected, MAX_OUTPUT_CHARS),
            actual: excerpt(actual, MAX_OUTPUT_CHARS),
            exit_code: None,
            output: String::new(),
            session_id: None,
            commands: Vec::new(),
            case: Case {
                sandbox: self.case.sandbox.clone(),
                steps: Vec::new(),
                way: Way::Client,
            },
            met_by: Default::default(),
            triage: None,
            causes: Causes::default(),
            known: None,
            is_regression: false,
            needs_grant: self.needs_grant.clone(),
        }
    }
}

/// A label as findings keep it.
pub(super) fn title_of(label: &str) -> String {
    text::line(&excerpt(label, MAX_LABEL_CHARS))
}

/// What the history has seen of fixes.
#[derive(Default)]
pub struct Fixes {
    pub fixed: BTreeSet<Fingerprint>,
    /// The bugs that were fixed, and when each came back.
    pub undone: HashMap<Fingerprint, Timestamp>,
}

/// The findings that a job has met.
pub struct FindingLog {
    pub(super) job: Header,
    events: Events,
    tracker: Arc<dyn Tracker>,
    /// The fingerprints and checks that the configuration lists as known.
    muted: Vec<String>,
    regression_grace: Duration,
    fixes: Fixes,
    /// The tasks as they were when they could first be read.
    index: OnceCell<Index>,
    /// Locked during a look-up too, so that only one run is the first to meet a finding.
    met: Mutex<HashMap<Fingerprint, Met>>,
}

struct Met {
    label: String,
    known: Option<Known>,
    /// Whether it is not muted, may be filed, and is about a promise.
    rank: [bool; 3],
    /// False if the tracker could not be asked, and so is asked again the next time.
    was_looked_up: bool,
}

/// What a finding means for the run that met it.
pub(super) struct Significance {
    pub fails_the_run: bool,
    /// False if the job has met it before.
    pub is_first: bool,
    /// False if it counts as new only because the tracker could not be asked.
    pub was_looked_up: bool,
}

impl FindingLog {
    pub fn new(
        job: Header,
        events: Events,
        tracker: Arc<dyn Tracker>,
        muted: Vec<String>,
        regression_grace: Duration,
    ) -> Self {
        FindingLog {
            job,
            events,
            tracker,
            muted,
            regression_grace,
            fixes: Fixes::default(),
            index: OnceCell::new(),
            met: Mutex::default(),
        }
    }

    #[must_use]
    pub fn with_fixes(self, fixes: Fixes) -> Self {
        FindingLog { fixes, ..self }
    }

    /// The log of a replay within this job, with a record of its own.
    pub(super) fn aside(&self, label: &str) -> (Self, Recorder) {
        let job = Header {
            kind: JobKind::Replay,
            sought: vec![label.to_owned()],
            ..self.job.clone()
        };
        let recorder = Recorder::in_memory(job.clone());
        (
            FindingLog::new(
                job,
                recorder.clone(),
                self.tracker.clone(),
                Vec::new(),
                self.regression_grace,
            ),
            recorder,
        )
    }

    /// Records the finding, and fills in whether it is known.
    pub(super) async fn add(
        &self,
        run: u64,
        finding: &mut Finding,
        input: Option<String>,
        at: Timestamp,
        quirks: &Quirks,
    ) -> Significance {
        let mut met = self.met.lock().await;
        // A replay asks whether the bug is there, not whether it is known.
        let is_muted = self.job.kind != JobKind::Replay && finding.is_muted(&self.muted);
        let rank = [
            !is_muted,
            finding.needs_grant.is_none(),
            !finding.is_only_expected(),
        ];
        // A finding is new again once it is met in a way that counts for more.
        let earlier = met.get(&finding.fingerprint).filter(|it| it.rank >= rank);
        let is_first = earlier.is_none();
        finding.is_regression = self.is_regression(&finding.fingerprint);
        if is_muted && !is_first {
            finding.known = Some(Known::Configured);
        } else if let Some(earlier) = earlier.filter(|it| it.was_looked_up) {
            finding.known.clone_from(&earlier.known);
        } else {
            if is_first {
                // On disk before the look-up, which takes time and may be cut off.
                self.events.emit(Event::Found(Box::new(finding.clone())));
            }
            let tracked = self.look_up(finding, at).await.inspect_err(|error| {
                self.events.note(format!(
                    "Existing tasks could not be read, so findings count as new until they can: {error}"
                ));
            });
            let was_looked_up = tracked.is_ok();
            finding.is_regression = self.is_regression(&finding.fingerprint);
            let is_cli_bug = self.job.kind != JobKind::Replay
                && finding.action.bundled
                && quirks.has_bug(&finding.action.id, &finding.label);
            finding.known = tracked
                .unwrap_or_default()
                .or(is_cli_bug.then_some(Known::CliBug))
                // Until it is reopened, the task of a regression may still be open, or only just done.
                .filter(|known| !finding.is_regression || is_dismissed(known));
            if finding.known.is_some() || finding.is_regression {
                self.events.emit(Event::Found(Box::new(finding.clone())));
            }
            let (label, known) = (finding.label.clone(), finding.known.clone());
            met.insert(
                finding.fingerprint.clone(),
                Met {
                    label,
                    known,
                    rank,
                    was_looked_up,
                },
            );
        }
        let fingerprint = finding.fingerprint.clone();
        let was_looked_up = met.get(&fingerprint).is_none_or(|it| it.was_looked_up);
        self.events.emit(Event::Seen {
            run,
            fingerprint,
            input,
            at: Some(at),
        });
        Significance {
            fails_the_run: self.job.counts(finding),
            is_first,
            was_looked_up,
        }
    }

    /// It stays one until its task is reopened, which a job that does not file leaves to the next.
    fn is_regression(&self, fingerprint: &Fingerprint) -> bool {
        let came_back = self.fixes.undone.get(fingerprint).zip(self.index.get());
        self.fixes.fixed.contains(fingerprint)
            || came_back.is_some_and(|(at, index)| index.was_done_before(fingerprint, *at))
    }

    /// Gives a verdict to a script that has none of its own.
    pub(super) fn end_script_in_replay(&self, finding: &mut Finding) {
        let replay = replay_command(&self.job, finding).line;
        let minimal = finding.triage.as_mut().and_then(|it| it.minimal.as_mut());
        if let Some(minimal) = minimal.filter(|it| !it.has_verdict) {
            minimal.script.push(replay);
        }
    }

    pub(super) async fn has_met(&self, label: &str) -> bool {
        self.met.lock().await.values().any(|it| it.label == label)
    }

    async fn look_up(&self, finding: &Finding, at: Timestamp) -> Result<Option<Known>, CallError> {
        if self.job.kind == JobKind::Replay {
            return Ok(None);
        }
        if finding.is_muted(&self.muted) {
            return Ok(Some(Known::Configured));
        }
        let standing =
            self.index()
                .await?
                .standing(&*self.tracker, finding, at, self.regression_grace);
        Ok(standing.await?.known())
    }

    pub(super) async fn has_found(&self, fingerprint: &Fingerprint) -> bool {
        self.met.lock().await.contains_key(fingerprint)
    }

    /// Why a bug of an earlier job would not be filed now. `check` is the one that found it.
    pub(super) async fn known_as(
        &self,
        fingerprint: &Fingerprint,
        check: &str,
    ) -> Result<Option<Known>, CallError> {
        if fingerprint.is_among(&self.muted)
            || self.muted.iter().any(|it| it.eq_ignore_ascii_case(check))
        {
            return Ok(Some(Known::Configured));
        }
        Ok(self
            .index()
            .await?
            .standing_of(fingerprint, Timestamp::now(), self.regression_grace)
            .known())
    }

    pub(super) async fn task_of(
        &self,
        fingerprint: &Fingerprint,
    ) -> Result<Option<Task>, CallError> {
        match self.index().await?.id_of(fingerprint) {
            Some(id) => self.tracker.get(id).await.map(Some),
            None => Ok(None),
        }
    }

    /// Whether it was ever filed, whatever became of its task.
    pub(super) fn has_a_task(&self, fingerprint: &Fingerprint) -> bool {
        self.index.get().is_some_and(|it| it.has(fingerprint))
    }

    async fn index(&self) -> Result<&Index, CallError> {
        let tracker = &*self.tracker;
        // One failure would make a known bug an alarm, so the listing gets a second try.
        let read = || Index::read(tracker).or_else(|_| Index::read(tracker));
        self.index.get_or_try_init(read).await
    }
}

/// Whether someone has dismissed this very bug, which tidying up in bulk does not.
fn is_dismissed(known: &Known) -> bool {
    known.is_muted()
        && !matches!(
            known,
            Known::Task {
                state: TaskState::ClosedInBulk,
                ..
            }
        )
}
