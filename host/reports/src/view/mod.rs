//! All that a report can show, worked out once from a record. Its text is not yet escaped.

mod coverage;
mod findings;
mod latency;
mod rows;
mod summary;

use std::collections::BTreeMap;

pub use coverage::CoverageView;
use engine::exit::{Exit, Signal};
use engine::history::Change;
use engine::plan::Seed;
use engine::record::{
    Header, JobKind, Leftover, Probe, Record, Retest, RunBrief, RunDetail, Status, StepResult,
    Sweep, Tally,
};
pub use findings::FindingView;
use itertools::Itertools;
pub use latency::Latency;
pub use rows::{CheckRow, Row, RunView, capitals, tally_words};
use text::count;

/// What the probe tests.
pub const PROBE: &str = "Exec on deleted sandbox returns clean error";

pub struct View<'a> {
    pub header: &'a Header,
    /// Unlike the header's, this is `Campaign` for any merged records.
    pub kind: JobKind,
    /// Whether the service was an emulator, whose tasks have no page to link to.
    pub local: bool,
    /// What was tested. Merged records may name several.
    pub service: String,
    pub status: Status,
    pub exit: Exit,
    pub interrupted: Option<Signal>,
    /// Three sentences, in which backticks mark a command.
    pub summary: String,
    /// Present when nothing was tested.
    pub warning: Option<&'static str>,
    /// Every reason why the job was not done in full or left something behind.
    pub shortfalls: Vec<String>,

    pub rows: Vec<Row<'a>>,
    /// The sum of the rows.
    pub tally: Tally,
    pub planned_steps: usize,
    /// The probe of a single run, or the sum of many runs' probes.
    pub probe: Probe,
    /// The runs that ended, by number.
    pub runs: Vec<&'a RunBrief>,
    pub failed_seeds: Vec<Seed>,
    /// The runs whose steps the record keeps.
    pub timelines: Vec<RunView<'a>>,
    /// The run of a job that has just one.
    pub only_run: Option<&'a RunDetail>,

    /// New before known, bugs before enhancements, and then by priority.
    pub findings: Vec<FindingView<'a>>,
    /// The bugs that set-up, teardown and the probe found, in the order found.
    pub bugs_without_a_row: Vec<FindingView<'a>>,
    pub new_bugs: usize,
    pub tasks_filed: usize,
    /// The id of the parent task, or why there is none.
    pub epic: Result<&'a str, &'static str>,

    pub coverage: CoverageView<'a>,
    pub latency: Vec<Latency<'a>>,
    pub calls: u64,
    /// How many calls had a request sent again, by the status that it got.
    pub retried: &'a BTreeMap<String, u64>,
    pub sandboxes: u64,
    pub sandbox_minutes: f64,
    pub wall_ms: u64,
    pub command_ms: u64,

    pub sweep: &'a Sweep,
    pub notes: &'a [String],
    pub problems: &'a [String],
    pub leftovers: &'a [Leftover],
    pub retests: &'a [Retest],
    /// `None` if no history was asked.
    pub changes: Option<&'a [Change]>,
}

impl<'a> View<'a> {
    pub fn of(record: &'a Record) -> Self {
        let (header, usage) = (&record.header, &record.usage);
        let mut findings = (record.findings.iter())
            .map(|entry| FindingView::of(header, entry))
            .collect_vec();
        let timelines = (record.runs.with_steps())
            .map(|detail| RunView::of(detail, &findings))
            .collect_vec();
        let (kind, rows, only_run) = if record.is_campaign() {
            let rows = rows::by_action(&record.coverage, &findings);
            (JobKind::Campaign, rows, None)
        } else {
            let rows = timelines.iter().flat_map(|run| run.rows.clone()).collect();
            let only_run = record.runs.with_steps().exactly_one().ok();
            (header.kind, rows, only_run)
        };
        let bugs_without_a_row = rows::bugs_without_a_row(&rows, &findings);
        findings.sort_by_key(FindingView::order);
        let tally = rows.iter().map(|row| row.tally).sum();
        let runs = record.runs.ended.iter();
        let runs = runs.sorted_by_key(|run| run.number).collect_vec();
        let failed = runs.iter().filter(|run| run.status == Status::Failure);
        let probe = only_run.and_then(|run| run.probe.clone());
        View {
            header,
            kind,
            local: header.on_loopback(),
            service: record.services.join(", "),
            status: record.status(),
            exit: record.exit(),
            interrupted: record.interrupted,
            summary: summary::summary(record, tally),
            warning: summary::tested_nothing(record, tally).then_some(summary::NOTHING_TESTED),
            shortfalls: shortfalls(record),
            rows,
            tally,
            planned_steps: record.runs.planned_steps,
            probe: probe.unwrap_or_else(|| sum_of_probes(record.runs.probes)),
            failed_seeds: failed.map(|run| run.seed).collect(),
            runs,
            timelines,
            only_run,
            findings,
            bugs_without_a_row,
            new_bugs: record.findings.new_bugs(),
            tasks_filed: record.findings.tasks_filed(),
            epic: (record.epic.id.as_deref()).ok_or_else(|| findings::why_no_epic(record)),
            coverage: CoverageView::of(&record.coverage, &record.runs, header),
            latency: Latency::of_each_command(usage),
            calls: usage.calls(),
            retried: &usage.retried,
            sandboxes: usage.sandboxes,
            sandbox_minutes: (usage.sandbox_ms as f64 / 600.0).round() / 100.0,
            wall_ms: usage.wall_ms,
            command_ms: usage.command_ms,
            sweep: &record.sweep,
            notes: &record.notes,
            problems: &record.problems,
            leftovers: &record.leftovers,
            retests: &record.retests,
            changes: record.changes.as_deref(),
        }
    }

    pub fn checks(&self) -> impl Iterator<Item = &CheckRow<'a>> {
        self.rows.iter().flat_map(|row| &row.checks)
    }

    pub fn check_tally(&self) -> Tally {
        self.checks().map(|check| check.tally).sum()
    }

    /// The share of all calls that these are, such as `1.2%`.
    pub fn rate(&self, calls: u64) -> String {
        format!("{:.1}%", calls as f64 * 100.0 / self.calls.max(1) as f64)
    }

    /// The checks that the deadline kept from having any result.
    pub fn not_reached(&self) -> impl Iterator<Item = &str> {
        self.checks()
            .filter(|it| it.was_not_reached())
            .map(|it| it.id.as_str())
    }

    /// What changed, and then how each retest went.
    pub fn since_last_time(&self) -> Vec<String> {
        let changes = self.changes.into_iter().flatten().map(|it| it.text.clone());
        let nothing = self
            .changes
            .is_some_and(<[_]>::is_empty)
            .then(|| "Nothing has changed.".to_owned());
        let retest = |it: &Retest| match it.fingerprint {
            Some(_) => format!("Retest ({}): {}", it.outcome(), it.name),
            None => format!("Standing case {}: {}", it.name, it.outcome()),
        };
        changes
            .chain(nothing)
            .chain(self.retests.iter().map(retest))
            .collect()
    }

    pub fn is_campaign(&self) -> bool {
        self.kind == JobKind::Campaign
    }

    /// The job's problems, and then those of the sweep for orphans.
    pub fn all_problems(&self) -> impl Iterator<Item = &String> {
        self.problems.iter().chain(&self.sweep.failures)
    }
}

fn sum_of_probes(probes: Tally) -> Probe {
    let (result, details) = match probes.total() {
        0 => (StepResult::Skip, "No sandbox was probed".to_owned()),
        total => {
            let details = format!("{}: {}", count(total, "probe"), tally_words(probes));
            (probes.worst(), details)
        }
    };
    Probe { result, details }
}

fn shortfalls(record: &Record) -> Vec<String> {
    (record.leftovers.iter())
        .map(|left| format!("may still exist: {left}"))
        .chain(record.problems.iter().cloned())
        .chain(record.interrupted.map(|it| format!("interrupted by {it}")))
        .chain(record.filing_failed().then(|| "filing failed".to_owned()))
        .chain((record.unfinished > 0).then(|| "the job did not finish".to_owned()))
        .collect()
}

/// Sorts `A2` before `A10`.
pub fn id_order(id: &str) -> (&str, usize, &str) {
    let letters = id.trim_end_matches(|c: char| c.is_ascii_digit());
    (letters, id.len(), id)
}
