//! A record's findings, one for each fingerprint, and how far each has been filed.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;

use super::Header;
use crate::finding::{Filing, Finding, Fingerprint, Known};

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
    /// The start of the last job that found it.
    pub last_met: Timestamp,
    /// How often it was seen.
    pub count: u64,
    pub filing: Option<Filing>,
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

    /// When two findings have one fingerprint, it keeps the one whose plugin may file it, then
    /// the one that was triaged, then the later one.
    pub(super) fn add(&mut self, finding: Finding) {
        let job = self.job.clone();
        let Some(entry) = self.entry_mut(&finding.fingerprint) else {
            return self.entries.push(Entry {
                finding,
                last_met: job.started_at,
                job,
                count: 0,
                filing: None,
            });
        };
        let rank = |it: &Finding| (it.needs_grant.is_none(), it.triage.is_some());
        entry.last_met = entry.last_met.max(job.started_at);
        if rank(&finding) >= rank(&entry.finding) {
            (entry.finding, entry.job) = (finding, job);
        }
    }

    pub(super) fn seen(&mut self, fingerprint: &Fingerprint) {
        if let Some(entry) = self.entry_mut(fingerprint) {
            entry.count += 1;
        }
    }

    pub(super) fn set_filing(&mut self, fingerprint: &Fingerprint, filing: Filing) {
        if let Some(entry) = self.entry_mut(fingerprint) {
            entry.filing = Some(filing);
        }
    }

    fn entry_mut(&mut self, fingerprint: &Fingerprint) -> Option<&mut Entry> {
        let mut entries = self.entries.iter_mut();
        entries.find(|entry| entry.finding.fingerprint == *fingerprint)
    }
}

impl Entry {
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
