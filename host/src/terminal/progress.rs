//! Shows a job as it goes: a live last line on a terminal, and plain lines elsewhere.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use console::StyledObject;
use engine::finding::{Filing, Finding, Fingerprint};
use engine::history::ChangeKind;
use engine::record::{
    Advance, Event, Header, JobKind, Observer, Record, RunDetail, StepResult, Sweep,
};
use indicatif::{ProgressBar, ProgressStyle};
use text::{count, seconds};

use super::{error, labelled, live, paint, say, warn, write_line};

const SPINNER_INTERVAL: Duration = Duration::from_millis(120);

/// Often enough to show that a campaign in CI is alive, and a few hundred lines an hour.
const PLAIN_INTERVAL: Duration = Duration::from_secs(10);

/// A step's reason is cut to this width. The report has all of it.
const MAX_REASON_COLUMNS: usize = 200;

pub struct Progress {
    /// Hidden unless stderr is a terminal.
    bar: ProgressBar,
    start: Instant,
    last_plain_line: Instant,
    announced: BTreeSet<Fingerprint>,
    problems_shown: usize,
    is_campaign: bool,
}

impl Progress {
    pub fn new() -> Self {
        let now = Instant::now();
        Progress {
            bar: ProgressBar::no_length(),
            start: now,
            last_plain_line: now,
            announced: BTreeSet::new(),
            problems_shown: 0,
            is_campaign: false,
        }
    }

    fn begin(&mut self, header: &Header) {
        let service = if header.local.is_some() {
            "the emulator"
        } else {
            &header.endpoint
        };
        let shard = header
            .shard
            .as_ref()
            .map(|shard| format!(", shard {shard}"))
            .unwrap_or_default();
        say(&format!(
            "fuzz-host {}: seed {}{shard}, {} driver, against {service}",
            header.kind, header.seed, header.driver
        ));
        if self.bar.is_hidden() {
            return;
        }
        let template = match (header.kind, header.runs) {
            (JobKind::Campaign, Some(runs)) => {
                self.bar.set_length(runs);
                "{spinner:.cyan} {elapsed:>3.dim} {bar:20.cyan/black.bright} {wide_msg}"
            }
            _ => "{spinner:.cyan} {elapsed:>3.dim} {prefix:.dim}{wide_msg}",
        };
        self.bar.set_style(
            ProgressStyle::with_template(template)
                .expect("the template is valid")
                .progress_chars("━╸─"),
        );
        self.bar.enable_steady_tick(SPINNER_INTERVAL);
        *live() = Some(self.bar.clone());
        self.doing("looking for orphans");
    }

    fn doing(&self, what: &str) {
        if !self.bar.is_hidden() {
            self.bar.set_message(text::line(what));
        }
    }

    /// The events of a single run, or of a replay.
    fn follow_run(&self, event: &Event, record: &Record) {
        match event {
            Event::Planned { plan, .. } => {
                self.doing(&format!(
                    "creating a {} sandbox in {}",
                    plan.sandbox.runtime, plan.sandbox.region
                ));
            }
            Event::SandboxReady { run, id } => {
                if let Some(RunDetail { plan, .. }) = record.runs.live.get(run) {
                    say(&format!(
                        "sandbox {id} is ready ({}, {})",
                        plan.sandbox.runtime, plan.sandbox.region
                    ));
                }
            }
            Event::StepStarted { action, .. } => {
                self.doing(&format!("{} {}", action.id, action.description))
            }
            Event::StepEnded { run, .. } => {
                if let Some(detail) = record.runs.live.get(run) {
                    step_line(detail);
                    let last = detail.steps.len() >= detail.plan.steps.len();
                    self.doing(if last { "tearing down" } else { "" });
                }
            }
            Event::Triaging { fingerprint } => {
                self.doing(&format!("confirming and shrinking {fingerprint}"))
            }
            Event::Probed { probe, .. } => {
                self.bar.set_prefix("");
                labelled(badge(probe.result), "exec on the deleted sandbox")
            }
            Event::RunEnded { .. } => self.doing("finishing"),
            _ => {}
        }
    }

    fn follow_campaign(&mut self, event: &Event, record: &Record) {
        let finished = matches!(event, Event::Finished { .. });
        if !self.bar.is_hidden() && !finished {
            if matches!(
                event,
                Event::Planned { .. } | Event::RunEnded { .. } | Event::Seen { .. }
            ) {
                self.bar.set_position(record.runs.ended.len() as u64);
                self.bar
                    .set_message(campaign_line(record, self.start.elapsed()));
            }
        } else if finished || self.last_plain_line.elapsed() >= PLAIN_INTERVAL {
            self.last_plain_line = Instant::now();
            say(&campaign_line(record, self.start.elapsed()));
        }
    }

    fn clear(&self) {
        live().take();
        self.bar.finish_and_clear();
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Observer for Progress {
    fn advance(
        &mut self,
        Advance {
            checks_done,
            checks,
            time_left,
        }: Advance,
    ) {
        if self.is_campaign {
            return;
        }
        let line = format!("{checks_done}/{checks} checks, {}", left(time_left));
        if !self.bar.is_hidden() {
            self.bar.set_prefix(format!("{line} "));
        } else if self.last_plain_line.elapsed() >= PLAIN_INTERVAL {
            self.last_plain_line = Instant::now();
            say(&line);
        }
    }

    fn observe(&mut self, event: &Event, record: &Record) {
        match event {
            Event::Started(header) => {
                self.problems_shown = record.problems.len();
                self.is_campaign = record.is_campaign();
                self.begin(header);
            }
            Event::Swept(sweep) => sweep_lines(sweep),
            Event::Retested(retest) => {
                say(&format!("retest: {}: {}", retest.name, retest.outcome()))
            }
            Event::Changed(changes) => changes
                .iter()
                .filter(|it| it.kind != ChangeKind::New)
                .for_each(|it| say(&it.text)),
            // At `Found`, the host may not yet have checked whether the finding is known.
            Event::Seen { fingerprint, .. } if self.announced.insert(fingerprint.clone()) => {
                if let Some(entry) = record.findings.entry(fingerprint) {
                    announce(&entry.finding);
                }
            }
            Event::Found(finding) => {
                if let Some(triage) = &finding.triage {
                    say(&format!(
                        "{}: {}",
                        finding.fingerprint,
                        triage.confirmation()
                    ));
                }
            }
            // The record keeps each problem once, so a campaign does not show repeats.
            Event::Problem(problem) if record.problems.len() > self.problems_shown => {
                self.problems_shown = record.problems.len();
                error(problem);
            }
            Event::Left(leftover) => error(&format!("may still exist: {leftover}")),
            Event::EpicAttempted { .. } => self.doing("filing"),
            Event::Filed {
                fingerprint,
                filing,
            } => filing_line(fingerprint, filing),
            Event::Finished { .. } => self.clear(),
            _ => {}
        }
        if record.is_campaign() {
            self.follow_campaign(event, record);
        } else {
            self.follow_run(event, record);
        }
    }
}

fn announce(finding: &Finding) {
    let label = match (&finding.known, finding.is_bug()) {
        (Some(_), _) => paint("known:").dim(),
        (None, true) => paint("bug:").red().bold(),
        (None, false) => paint("enhancement:").blue().bold(),
    };
    labelled(
        label,
        &format!(
            "{} {} [{}]",
            finding
                .check
                .as_ref()
                .map_or(&finding.action.id, |it| &it.id),
            finding.label,
            finding.fingerprint
        ),
    );
}

fn badge(result: StepResult) -> StyledObject<&'static str> {
    match result {
        StepResult::Pass => paint(" PASS").green(),
        StepResult::Fail => paint(" FAIL").red().bold(),
        StepResult::Skip => paint(" SKIP").yellow(),
        StepResult::Error => paint("ERROR").magenta().bold(),
    }
}

fn step_line(detail: &RunDetail) {
    let Some((action, Some(end))) = detail.steps.last().map(|step| (&step.action, &step.end))
    else {
        return;
    };
    let total = detail.plan.steps.len().to_string();
    let place = format!(
        "{:>width$}/{total} {:>6}",
        detail.steps.len(),
        seconds(end.duration_ms),
        width = total.len()
    );
    let mut line = format!(
        "{} {} {}",
        badge(end.result),
        paint(place).dim(),
        text::line(&format!("{} {}", action.id, action.description))
    );
    if let Some(reason) = &end.reason {
        line = format!(
            "{line}: {}",
            console::truncate_str(&text::line(reason), MAX_REASON_COLUMNS, "…")
        );
    }
    write_line(&line);
}

fn sweep_lines(sweep: &Sweep) {
    let sandboxes = sweep.sandboxes_deleted();
    if sandboxes > 0 || sweep.snapshots_deleted > 0 {
        say(&format!(
            "deleted orphans: {} and {}",
            count(sandboxes, "sandbox"),
            count(sweep.snapshots_deleted, "snapshot")
        ));
    }
    sweep.failures.iter().for_each(|failure| warn(failure));
}

fn filing_line(fingerprint: &Fingerprint, filing: &Filing) {
    match filing {
        Filing::Created { task } => say(&format!("filed {fingerprint} as {task}")),
        Filing::Reopened { task } => say(&format!("reopened {task} for {fingerprint}")),
        Filing::Tracked { task } => say(&format!("{fingerprint} is already tracked as {task}")),
        Filing::HeldBack => warn(&format!("{fingerprint} is held back by the cap on tasks")),
        Filing::Failed { error: cause } => error(&format!("cannot file {fingerprint}: {cause}")),
    }
}

/// Such as `40/100 runs, 12.5/min, 4 under way, 3 findings (1 new bug)`.
fn campaign_line(record: &Record, elapsed: Duration) -> String {
    let done = record.runs.ended.len();
    let runs = record.header.runs.map_or_else(
        || count(done, "run"),
        |total| format!("{done}/{total} runs"),
    );
    let rate = done as f64 * 60.0 / elapsed.as_secs_f64().max(0.001);
    let to_do = record
        .header
        .runs
        .map(|total| total.saturating_sub(done as u64))
        .filter(|it| *it > 0 && done > 0);
    let time_left =
        to_do.and_then(|runs| Duration::try_from_secs_f64(runs as f64 * 60.0 / rate).ok());
    let time_left = time_left
        .map(|it| format!(", {}", left(it)))
        .unwrap_or_default();
    format!(
        "{runs}, {rate:.1}/min, {} under way, {} ({}){time_left}",
        record.runs.live.len(),
        count(record.findings.len(), "finding"),
        count(record.findings.new_bugs(), "new bug"),
    )
}

fn left(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..90 => format!("about {} s left", seconds.max(1)),
        seconds => format!("about {} min left", (seconds + 30) / 60),
    }
}
