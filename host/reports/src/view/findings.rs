//! What reports say about a finding: whether it fails the job, and how far it has been filed.

use engine::finding::{
    Blame, Filing, Finding, FindingType, Known, Minimal, NO_DIRECT_LOGIN, Priority, TaskState,
};
use engine::record::{Entry, Header, Record};
use itertools::Itertools;

#[derive(Clone)]
pub struct FindingView<'a> {
    pub finding: &'a Finding,
    /// How often it was seen, and its task.
    pub entry: &'a Entry,
    pub fails_job: bool,
    /// Where it stands with the task tracker, such as `already tracked`.
    pub standing: String,
    /// Such as `reproduced 2 of 2` and `seen 14 times`.
    pub remarks: Vec<String>,
    pub minimal: Option<&'a Minimal>,
}

impl<'a> FindingView<'a> {
    pub(super) fn of(header: &Header, entry: &'a Entry) -> Self {
        let finding = &entry.finding;
        FindingView {
            finding,
            entry,
            fails_job: entry.fails_job(),
            standing: standing(header, entry),
            remarks: remarks(entry),
            minimal: finding.triage.as_ref().and_then(|it| it.minimal.as_ref()),
        }
    }

    /// The id of its check, or else of its action.
    pub fn found_by(&self) -> &str {
        let check = self.finding.check.as_ref();
        check.map_or(&self.finding.action.id, |it| &it.id)
    }

    pub(super) fn order(&self) -> (bool, FindingType, Priority) {
        let it = self.finding;
        (it.known.is_some(), it.finding_type, it.priority)
    }
}

fn standing(header: &Header, entry: &Entry) -> String {
    match (&entry.filing, &entry.finding.known) {
        (Some(Filing::Created { .. }), _) => "filed",
        (Some(Filing::Reopened { .. }), _) => "reopened as a regression",
        (_, Some(Known::Task { state, .. })) => match state {
            TaskState::Open => "already tracked",
            TaskState::Done => "its task is done, and the fix may not be deployed yet",
            TaskState::Cancelled => "its task was cancelled",
            TaskState::Deleted => "its task was deleted",
            TaskState::ClosedInBulk => {
                "its task was closed in bulk with others, so it is not reopened"
            }
        },
        (Some(Filing::Tracked { .. }), _) => "already tracked",
        (_, Some(Known::Configured)) => "listed as known in the configuration",
        (Some(Filing::HeldBack), _) => "held back by the cap on tasks",
        (Some(Filing::Failed { error }), _) => return format!("filing failed: {error}"),
        (None, _) if entry.finding.needs_grant.is_some() => "its plugin has no grant to file",
        (None, _) if !header.files => "filing is off",
        (None, _) => "filing did not get to it",
    }
    .to_owned()
}

fn remarks(entry: &Entry) -> Vec<String> {
    let Finding { triage, known, .. } = &entry.finding;
    let blame = triage.as_ref().and_then(|triage| triage.blame);
    let inputs = entry.inputs.iter().join("; ");
    let remarks = [
        entry
            .finding
            .is_regression
            .then(|| "a regression, since it was seen fixed".to_owned()),
        entry
            .finding
            .is_only_expected()
            .then(|| "no source promises this property".to_owned()),
        (!inputs.is_empty()).then(|| format!("failing inputs: {inputs}")),
        (entry.count > 1).then(|| format!("seen {} times", entry.count)),
        triage.as_ref().map(|triage| triage.confirmation()),
        triage.as_ref().and_then(|triage| triage.where_it_shows()),
        blame.map(|blame| match blame {
            Blame::Cli => "the fault is in the CLI".to_owned(),
            Blame::Sdk => "the fault is in the SDK".to_owned(),
            Blame::Service => "the fault is in the service".to_owned(),
        }),
        triage
            .as_ref()
            .filter(|it| it.lacks_direct_login)
            .map(|_| format!("the fault is in {NO_DIRECT_LOGIN}")),
        (*known == Some(Known::CliBug)).then(|| {
            let client = if entry.job.sdk_version.is_some() {
                "SDK"
            } else {
                "CLI"
            };
            format!("a known fault of this {client} version")
        }),
    ];
    remarks.into_iter().flatten().collect()
}

pub(super) fn why_no_epic(record: &Record) -> &'static str {
    let (header, findings) = (&record.header, &record.findings);
    let unfiled = || findings.iter().filter(|entry| entry.unfiled());
    if findings.is_empty() && (record.unfinished > 0 || record.interrupted.is_some()) {
        "the job did not finish"
    } else if findings.is_empty() {
        "no issues found"
    } else if findings.filing_failed() {
        "filing failed"
    } else if unfiled().next().is_none() {
        "already tracked"
    } else if !header.files {
        "filing off"
    } else if unfiled().all(|entry| entry.finding.needs_grant.is_some()) {
        "filing not granted"
    } else {
        "filing did not finish"
    }
}
