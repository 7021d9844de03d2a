//! Turns what runs see into findings, and tells new ones from known ones.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agentuity::CallError;
use agentuity::versions::Quirks;
use text::secrets::excerpt;
use tokio::sync::{Mutex, OnceCell};

use super::bug::Bug;
use super::exchange::MAX_OUTPUT_CHARS;
use crate::filing::{Index, Tracker};
use crate::finding::{Case, Finding, FindingType, Fingerprint, Known, Priority};
use crate::plan::{ActionRef, Seed};
use crate::record::{CommandRecord, Event, Events, Header, JobKind};
use crate::step::Suggestion;

/// A task's title has room for far more, but nobody reads it.
const MAX_LABEL_CHARS: usize = 200;

/// Where something was found.
pub(super) struct FoundAt {
    pub action: ActionRef,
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
        Finding {
            finding_type: FindingType::Bug,
            priority: failure.kind.into(),
            exit_code: last.and_then(|last| last.exit_code),
            output: last.map(|last| last.output.clone()).unwrap_or_default(),
            session_id: last.and_then(|last| last.session_id.clone()),
            ..self.finding(
                bug.fingerprint.clone(),
                [&failure.label, &failure.expected, &failure.actual],
                &bug.commands,
            )
        }
    }

    pub fn enhancement(&self, scope: &str, it: &Suggestion, commands: &[CommandRecord]) -> Finding {
        let fingerprint = Fingerprint::new(scope, &it.label, "enhancement", "");
        self.finding(fingerprint, [&it.label, &it.better, &it.current], commands)
    }

    fn finding(
        &self,
        fingerprint: Fingerprint,
        [label, expected, actual]: [&str; 3],
        commands: &[CommandRecord],
    ) -> Finding {
        Finding {
            fingerprint,
            finding_type: FindingType::Enhancement,
            priority: Priority::Low,
            label: title_of(label),
            action: self.action.clone(),
            seed: self.seed,
            sandbox: self.case.sandbox.clone(),
            sandbox_id: self.sandbox_id.clone(),
            expected: excerpt(expected, MAX_OUTPUT_CHARS),
            actual: excerpt(actual, MAX_OUTPUT_CHARS),
            exit_code: None,
            output: String::new(),
            session_id: None,
            commands: commands.iter().flat_map(|it| it.lines.clone()).collect(),
            case: self.case.clone(),
            triage: None,
            known: None,
            needs_grant: self.needs_grant.clone(),
        }
    }
}

/// A label as findings keep it.
pub(super) fn title_of(label: &str) -> String {
    text::line(&excerpt(label, MAX_LABEL_CHARS))
}

/// The findings that a job has met.
pub struct FindingLog {
    job: Header,
    events: Events,
    tracker: Arc<dyn Tracker>,
    /// The fingerprints that the configuration lists as known.
    muted: Vec<String>,
    regression_grace: Duration,
    /// The tasks as they were when the first finding was met.
    index: OnceCell<Result<Index, CallError>>,
    /// Locked during a look-up too, so that only one run is the first to meet a finding.
    met: Mutex<HashMap<Fingerprint, Met>>,
}

struct Met {
    label: String,
    known: Option<Known>,
    may_be_filed: bool,
}

/// What a finding means for the run that met it.
pub(super) struct Significance {
    pub fails_the_run: bool,
    /// False if the job has met it before.
    pub is_first: bool,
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
            index: OnceCell::new(),
            met: Mutex::default(),
        }
    }

    /// Records the finding, and fills in whether it is known.
    pub(super) async fn add(
        &self,
        run: u64,
        finding: &mut Finding,
        quirks: &Quirks,
    ) -> Significance {
        let mut met = self.met.lock().await;
        let may_be_filed = finding.needs_grant.is_none();
        // A finding that a plugin may not file is new again once it is met by one that may.
        let earlier = met
            .get(&finding.fingerprint)
            .filter(|it| it.may_be_filed || !may_be_filed);
        let is_first = earlier.is_none();
        if let Some(earlier) = earlier {
            finding.known.clone_from(&earlier.known);
        } else {
            // On disk before the look-up, which takes time and may be cut off.
            self.events.emit(Event::Found(Box::new(finding.clone())));
            finding.known = self.look_up(finding, quirks).await;
            if finding.known.is_some() {
                self.events.emit(Event::Found(Box::new(finding.clone())));
            }
            let (label, known) = (finding.label.clone(), finding.known.clone());
            met.insert(
                finding.fingerprint.clone(),
                Met {
                    label,
                    known,
                    may_be_filed,
                },
            );
        }
        let fingerprint = finding.fingerprint.clone();
        self.events.emit(Event::Seen { run, fingerprint });
        Significance {
            fails_the_run: self.job.counts(finding),
            is_first,
        }
    }

    pub(super) async fn has_met(&self, label: &str) -> bool {
        self.met.lock().await.values().any(|it| it.label == label)
    }

    async fn look_up(&self, finding: &Finding, quirks: &Quirks) -> Option<Known> {
        // A replay asks whether the bug is there, not whether it is known.
        if self.job.kind == JobKind::Replay {
            return None;
        }
        if finding.fingerprint.is_among(&self.muted) {
            return Some(Known::Configured);
        }
        let tracked = match self.index.get_or_init(|| Index::read(&*self.tracker)).await {
            Ok(index) => index
                .standing(
                    &finding.fingerprint,
                    self.job.started_at,
                    self.regression_grace,
                )
                .known(),
            Err(error) => {
                self.events.note(format!(
                    "Existing tasks could not be read, so findings count as new: {error}"
                ));
                None
            }
        };
        let is_cli_bug =
            finding.action.bundled && quirks.has_bug(&finding.action.id, &finding.label);
        tracked.or(is_cli_bug.then_some(Known::CliBug))
    }
}
