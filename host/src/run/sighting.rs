//! Turns what a run saw into findings, and tells new ones from known ones.

use super::bench::Bench;
use super::fault::{Fault, MAX_OUTPUT_CHARS};
use crate::command::Grant;
use crate::finding::{
    Case, CaseStep, Finding, FindingType, Fingerprint, Known, Priority, is_cli_fault,
};
use crate::plan::ActionRef;
use crate::record::{CommandRecord, Event, JobKind};
use crate::secrets::excerpt;
use crate::step::Suggestion;

/// A task's title has room for far more, but nobody reads it.
const MAX_LABEL_CHARS: usize = 200;

/// Where something was seen.
pub struct Scene<'a> {
    pub bench: &'a Bench,
    pub run: u64,
    pub action: ActionRef,
    pub sandbox_id: Option<String>,
    /// The steps that the sandbox has run, this one included.
    pub steps: &'a [CaseStep],
}

pub struct Sighting {
    pub finding: Finding,
    /// Whether it fails the run.
    pub counts: bool,
    /// False if the job has met it before.
    pub first: bool,
}

impl Scene<'_> {
    pub async fn bug(&self, fault: &Fault) -> Sighting {
        let last = fault.evidence.as_ref().map(|evidence| &evidence.record);
        let failure = &fault.failure;
        let finding = Finding {
            finding_type: FindingType::Bug,
            priority: failure.kind.into(),
            exit_code: last.and_then(|last| last.exit_code),
            output: last.map(|last| last.output.clone()).unwrap_or_default(),
            session_id: last.and_then(|last| last.session_id.clone()),
            ..self.finding(
                fault.fingerprint.clone(),
                &failure.label,
                &failure.expected,
                &failure.actual,
                &fault.commands,
            )
        };
        self.record(finding).await
    }

    pub async fn enhancement(
        &self,
        scope: &str,
        Suggestion {
            label,
            current,
            better,
        }: &Suggestion,
        commands: &[CommandRecord],
    ) {
        let fingerprint = Fingerprint::new(scope, label, "enhancement", "");
        self.record(self.finding(fingerprint, label, better, current, commands))
            .await;
    }

    fn finding(
        &self,
        fingerprint: Fingerprint,
        label: &str,
        expected: &str,
        actual: &str,
        commands: &[CommandRecord],
    ) -> Finding {
        let Bench {
            job, seed, spec, ..
        } = self.bench;
        let action = job
            .catalog
            .find(&self.action.id)
            .filter(|_| !self.action.bundled);
        let ungranted = action.filter(|action| !action.grants().contains(&Grant::File));
        Finding {
            fingerprint,
            finding_type: FindingType::Enhancement,
            priority: Priority::Low,
            label: title_of(label),
            action: self.action.clone(),
            seed: *seed,
            sandbox: spec.clone(),
            sandbox_id: self.sandbox_id.clone(),
            expected: excerpt(expected, MAX_OUTPUT_CHARS),
            actual: excerpt(actual, MAX_OUTPUT_CHARS),
            exit_code: None,
            output: String::new(),
            session_id: None,
            commands: commands
                .iter()
                .flat_map(|command| command.lines.clone())
                .collect(),
            case: Case {
                sandbox: spec.clone(),
                steps: self.steps.to_vec(),
            },
            triage: None,
            known: None,
            needs_grant: ungranted.map(|action| action.origin.grant_line(&[Grant::File])),
        }
    }

    async fn record(&self, mut finding: Finding) -> Sighting {
        let job = &self.bench.job;
        let _turn = job.first_sight.lock().await;
        // An account that may be filed replaces one that may not.
        let earlier = job.recorder.read(|record| {
            let earlier = &record.entry(&finding.fingerprint)?.finding;
            (earlier.needs_grant.is_none() || finding.needs_grant.is_some())
                .then(|| earlier.known.clone())
        });
        let first = earlier.is_none();
        if let Some(known) = earlier {
            finding.known = known;
        } else {
            // On disk before the look-up, which takes time and may be cut off.
            job.recorder.emit(Event::Found(Box::new(finding.clone())));
            finding.known = self.look_up(&finding).await;
            if finding.known.is_some() {
                job.recorder.emit(Event::Found(Box::new(finding.clone())));
            }
        }
        job.recorder.emit(Event::Seen {
            run: self.run,
            fingerprint: finding.fingerprint.clone(),
        });
        Sighting {
            counts: job.recorder.read(|record| record.counts(&finding)),
            first,
            finding,
        }
    }

    async fn look_up(&self, finding: &Finding) -> Option<Known> {
        let Bench { job, service, .. } = self.bench;
        // A replay asks whether the bug is there, not whether it is news.
        if job.header.kind == JobKind::Replay {
            return None;
        }
        if job.config.lists_as_known(finding.fingerprint.as_str()) {
            return Some(Known::Configured);
        }
        let tracked = match job.tracker.index().await {
            Ok(index) => index
                .standing(
                    &finding.fingerprint,
                    job.header.started_at,
                    job.config.regression_grace,
                )
                .known(),
            Err(error) => {
                job.note(format!(
                    "Existing tasks could not be read, so findings count as new: {error}"
                ));
                None
            }
        };
        let cli_fault = finding.action.bundled
            && service
                .cli_version()
                .is_some_and(|version| is_cli_fault(&finding.action.id, &finding.label, version));
        tracked.or(cli_fault.then_some(Known::CliFault))
    }
}

/// A label as findings keep it.
pub fn title_of(label: &str) -> String {
    crate::text::line(&excerpt(label, MAX_LABEL_CHARS))
}
