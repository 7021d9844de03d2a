//! A record's findings, one for each fingerprint, and how far each has been filed.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;

use super::{CheckRecord, Header};
use crate::check::input_key;
use crate::finding::{Filing, Finding, Fingerprint, Known, MetBy, Sighting};
use crate::plan::SandboxSpec;

/// In the order in which they were first found.
#[derive(Clone, Debug)]
pub struct Findings {
    entries: Vec<Entry>,
    /// The job whose events are being read. It changes when records are merged.
    job: Arc<Header>,
}

/// A distinct finding.
#[derive(Clone, Debug)]
pub struct Entry {
    pub finding: Finding,
    /// The job that `finding` was taken from, since several jobs may have found it.
    pub job: Arc<Header>,
    pub last_met: Timestamp,
    /// How often it was seen.
    pub count: u64,
    /// The kinds of input that it was seen with.
    pub inputs: BTreeSet<String>,
    pub filing: Option<Filing>,
    /// The ids of the jobs that it failed, each by its own terms.
    failed_jobs: BTreeSet<String>,
    /// The ids of the jobs whose own records have no task for it.
    unfiled_jobs: BTreeSet<String>,
}

impl Deref for Findings {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

impl Findings {
    pub fn entry(&self, fingerprint: &Fingerprint) -> Option<&Entry> {
        let mut entries = self.entries.iter();
        entries.find(|entry| entry.finding.fingerprint == *fingerprint)
    }

    pub fn new_bugs(&self) -> usize {
        let new_bug = |it: &&Entry| it.finding.is_bug() && it.finding.known.is_none();
        self.iter().filter(new_bug).count()
    }

    pub fn tasks_filed(&self) -> usize {
        self.iter().filter(|entry| entry.filed()).count()
    }

    pub fn filing_failed(&self) -> bool {
        self.iter()
            .any(|entry| matches!(entry.filing, Some(Filing::Failed { .. })))
    }

    pub(super) fn new(job: Header) -> Self {
        Findings {
            entries: Vec::new(),
            job: Arc::new(job),
        }
    }

    pub(super) fn start_job(&mut self, job: Header) {
        self.job = Arc::new(job);
    }

    /// Of two findings with one fingerprint, it keeps the one that is not muted, then the one whose
    /// plugin may file it, then the one that failed its job, then one about a promise, then the one
    /// that was triaged. A job's later word beats its earlier.
    pub(super) fn add(&mut self, mut finding: Finding) {
        let job = self.job.clone();
        finding.met_by = MetBy::of(&finding);
        let Some(entry) = self.entry_mut(&finding.fingerprint) else {
            return self.entries.push(Entry {
                failed_jobs: job
                    .counts(&finding)
                    .then(|| job.id.clone())
                    .into_iter()
                    .collect(),
                unfiled_jobs: finding
                    .lacks_a_task()
                    .then(|| job.id.clone())
                    .into_iter()
                    .collect(),
                finding,
                last_met: job.started_at,
                job,
                count: 0,
                inputs: BTreeSet::new(),
                filing: None,
            });
        };
        entry.finding.met_by.merge(finding.met_by.clone());
        let is_same_job = entry.job.id == job.id;
        let is_tracked =
            matches!(finding.known, Some(Known::Task { .. })) && entry.finding.known.is_none();
        if is_same_job && (is_tracked || entry.finding.check == finding.check) {
            // The look-up and the triage may end in either order.
            finding.known = finding.known.or(entry.finding.known.take());
            entry.finding.known.clone_from(&finding.known);
        }
        if job.counts(&finding) {
            entry.failed_jobs.insert(job.id.clone());
        } else {
            entry.failed_jobs.remove(&job.id);
        }
        if finding.lacks_a_task() {
            entry.unfiled_jobs.insert(job.id.clone());
        } else {
            entry.unfiled_jobs.remove(&job.id);
        }
        entry.last_met = entry.last_met.max(job.started_at);
        let rank = |it: &Finding, job: &Header| {
            (
                it.known != Some(Known::Configured),
                it.needs_grant.is_none(),
                job.counts(it),
                !it.is_only_expected(),
                it.triage.is_some(),
            )
        };
        let (new, old) = (rank(&finding, &job), rank(&entry.finding, &entry.job));
        if new > old || (new == old && is_same_job) {
            finding.met_by = std::mem::take(&mut entry.finding.met_by);
            (entry.finding, entry.job) = (finding, job);
        }
    }

    pub(super) fn add_check(&mut self, check: &CheckRecord, sandbox: &SandboxSpec) {
        for fingerprint in &check.fingerprints {
            let Some(Entry {
                finding, inputs, ..
            }) = self.entry_mut(fingerprint)
            else {
                continue;
            };
            finding.met_by.add(Sighting {
                check: Some(check.id.clone()),
                region: sandbox.region.clone(),
                runtime: sandbox.runtime.clone(),
            });
            for kind in check.failed_inputs.iter().filter(|it| inputs.contains(*it)) {
                finding.met_by.add_input(input_key(&check.id, kind));
            }
        }
    }

    pub(super) fn seen(
        &mut self,
        fingerprint: &Fingerprint,
        input: Option<String>,
        at: Option<Timestamp>,
    ) {
        if let Some(entry) = self.entry_mut(fingerprint) {
            entry.count += 1;
            entry.inputs.extend(input);
            entry.last_met = entry.last_met.max(at.unwrap_or_default());
        }
    }

    pub(super) fn set_filing(&mut self, fingerprint: &Fingerprint, filing: Filing) {
        let job = self.job.clone();
        if let Some(entry) = self.entry_mut(fingerprint) {
            if !matches!(filing, Filing::HeldBack | Filing::Failed { .. }) {
                entry.unfiled_jobs.remove(&job.id);
            }
            entry.filing = Some(filing);
        }
    }

    /// For records that are filed together. The task that one of them names may have been done
    /// before another met the bug again, so the tracker must be asked anew.
    pub(super) fn forget_tasks_that_a_job_lacks(&mut self) {
        for entry in self
            .entries
            .iter_mut()
            .filter(|it| !it.unfiled_jobs.is_empty() && it.task_id().is_some())
        {
            entry.filing = None;
            entry
                .finding
                .known
                .take_if(|it| matches!(it, Known::Task { .. }));
        }
    }

    fn entry_mut(&mut self, fingerprint: &Fingerprint) -> Option<&mut Entry> {
        let mut entries = self.entries.iter_mut();
        entries.find(|entry| entry.finding.fingerprint == *fingerprint)
    }
}

impl Entry {
    pub fn fails_job(&self) -> bool {
        !self.failed_jobs.is_empty()
    }

    /// The task that tracks it, whoever filed that.
    pub fn task_id(&self) -> Option<&str> {
        use Filing::{Created, Reopened, Tracked};
        match (&self.filing, &self.finding.known) {
            (Some(Created { task } | Reopened { task } | Tracked { task }), _)
            | (_, Some(Known::Task { id: task, .. })) => Some(task),
            _ => None,
        }
    }

    /// Whether this record's filing created or reopened its task.
    pub fn filed(&self) -> bool {
        matches!(
            self.filing,
            Some(Filing::Created { .. } | Filing::Reopened { .. })
        )
    }

    /// Whether it needs a task, and its plugin had the grant to file one.
    pub fn awaits_filing(&self) -> bool {
        self.unfiled() && self.finding.needs_grant.is_none()
    }

    /// Whether it still needs a task.
    pub fn unfiled(&self) -> bool {
        self.task_id().is_none() && self.finding.known != Some(Known::Configured)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Triage;
    use crate::record::{JobKind, samples};

    #[test]
    fn a_finding_that_may_not_be_filed_never_replaces_one_that_may() {
        let mut findings = Findings::new(samples::header(JobKind::Campaign));
        findings.add(samples::bug('a', "A1"));
        findings.add(Finding {
            needs_grant: Some("grants = ['file']".into()),
            triage: Some(Triage::default()),
            ..samples::bug('a', "X1")
        });
        assert_eq!(findings[0].finding.action.id, "A1");
    }
}
