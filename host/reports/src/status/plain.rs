//! The status for a terminal and as Markdown. Both are made of the same few blocks.

use engine::history::{Bug, CheckRow, Status};
use engine::record::{StepResult, Tally};
use itertools::Itertools;
use text::markdown::inline;
use text::{count, line};

use super::words::{self, Series};

/// A terminal shows no more checks than this, and only those that need a look.
const MAX_TERMINAL_CHECKS: usize = 20;

const LEGEND: &str =
    "Each mark is a day, and the last is today: ✓ passed, ✗ failed, ! error, s skipped, · not run.";

enum Block {
    Heading(String),
    Text(String),
    List(Vec<String>),
    /// Its first row is its head.
    Table(Vec<Vec<String>>),
}

pub fn text(status: &Status) -> String {
    let bug = |bug: &Bug| {
        let facts = words::bug_facts(bug)
            .into_iter()
            .chain([("Task", task(bug))]);
        Block::List(vec![
            format!(
                "{}  {}",
                bug.state().to_string().to_uppercase(),
                bug.about.title
            ),
            facts
                .map(|(name, value)| format!("{name}: {value}"))
                .join(", "),
        ])
    };
    let (shown, fine): (Vec<_>, Vec<_>) = words::checks_in_order(status)
        .into_iter()
        .partition(|it| words::needs_a_look(it));
    let left_out = fine.len() + shown.len().saturating_sub(MAX_TERMINAL_CHECKS);
    let mut checks = grid(status, &shown[..shown.len().min(MAX_TERMINAL_CHECKS)]);
    checks.extend((left_out > 0).then(|| {
        Block::Text(format!(
            "The other formats show {} more.",
            count(left_out, "check")
        ))
    }));
    let render = |block| match block {
        Block::Heading(text) => format!("== {} ==", line(&text)),
        Block::Text(text) => line(&text),
        Block::List(items) => items.iter().map(|it| format!(" {}", line(it))).join("\n"),
        Block::Table(rows) => {
            let mut table = comfy_table::Table::new();
            table
                .load_preset(comfy_table::presets::NOTHING)
                .add_rows(rows.iter().map(|row| row.iter().map(|it| line(it))));
            table.trim_fmt()
        }
    };
    blocks(status, status.bugs.iter().map(bug).collect(), checks)
        .into_iter()
        .map(render)
        .join("\n\n")
        + "\n"
}

pub fn markdown(status: &Status) -> String {
    let row = |bug: &Bug| {
        let facts = words::bug_facts(bug).map(|(_, value)| value);
        [bug.state().to_string(), bug.about.title.clone(), task(bug)]
            .into_iter()
            .chain(facts)
            .collect()
    };
    let head = |bug| {
        ["State", "Bug", "Task"]
            .into_iter()
            .chain(words::bug_facts(bug).map(|(name, _)| name))
            .map(String::from)
            .collect()
    };
    let bugs = status.bugs.first().map(|first| {
        Block::Table(
            [head(first)]
                .into_iter()
                .chain(status.bugs.iter().map(row))
                .collect(),
        )
    });
    let render = |block| match block {
        Block::Heading(text) => format!("### {}", inline(&text)),
        Block::Text(text) => inline(&text),
        Block::List(items) => items
            .iter()
            .map(|it| format!("- {}", inline(it)))
            .join("\n"),
        Block::Table(rows) => {
            let mut lines = rows
                .iter()
                .map(|row| format!("| {} |", row.iter().map(|it| inline(it)).join(" | ")))
                .collect_vec();
            lines.insert(1, format!("|{}", "---|".repeat(rows[0].len())));
            lines.join("\n")
        }
    };
    let blocks = blocks(
        status,
        Vec::from_iter(bugs),
        grid(status, &words::checks_in_order(status)),
    );
    let page = format!(
        "## Sandbox Fuzz Status\n\n{}\n",
        blocks.into_iter().map(render).join("\n\n")
    );
    text::without_ci_commands(&page).into_owned()
}

fn blocks(status: &Status, bugs: Vec<Block>, checks: Vec<Block>) -> Vec<Block> {
    let mut all = vec![Block::Text(words::summary(status))];
    all.extend(words::alerts(status).into_iter().map(Block::Text));
    if status.jobs > 0 {
        all.push(Block::Heading(words::changes_heading(status)));
        all.push(match status.changes.is_empty() {
            true => Block::Text("Nothing has changed.".to_owned()),
            false => Block::List(status.changes.iter().map(words::change).collect()),
        });
        all.extend((!bugs.is_empty()).then(|| Block::Heading("Bugs".to_owned())));
        all.extend(bugs);
        all.extend([
            Block::Heading("Checks".to_owned()),
            Block::Text(words::checks(status)),
        ]);
        all.extend(checks);
        all.extend([
            Block::Heading(words::usage_heading(status)),
            plots(words::usage(status).iter().chain(&words::latency(status))),
        ]);
    }
    if !status.others.is_empty() {
        all.push(Block::Heading("Also in this history".to_owned()));
        all.push(Block::List(
            status.others.iter().map(ToString::to_string).collect(),
        ));
        all.push(Block::Text(
            "Choose with --local, --service and --test-org.".to_owned(),
        ));
    }
    all
}

fn task(bug: &Bug) -> String {
    bug.task.clone().unwrap_or_else(|| "none".to_owned())
}

fn grid(status: &Status, checks: &[&CheckRow]) -> Vec<Block> {
    if checks.is_empty() {
        return Vec::new();
    }
    let regions = words::regions(status);
    let head = ["Check", "Health", "By day"]
        .into_iter()
        .chain(regions.iter().map(|it| it.as_str()))
        .map(String::from);
    let row = |check: &&CheckRow| {
        let in_region = |region: &&String| {
            check
                .by_region
                .get(*region)
                .map_or("·".to_owned(), |it| format!("{}/{}", it.pass, it.total()))
        };
        let cells = [
            check.id.clone(),
            check.health.to_string(),
            check.by_day.iter().map(mark).collect(),
        ];
        cells
            .into_iter()
            .chain(regions.iter().map(in_region))
            .collect()
    };
    let legend = format!("{LEGEND} A region has its passes out of all.");
    vec![
        Block::Table(
            [head.collect()]
                .into_iter()
                .chain(checks.iter().map(row))
                .collect(),
        ),
        Block::Text(legend),
    ]
}

fn mark(tally: &Tally) -> char {
    match tally.worst() {
        _ if tally.total() == 0 => '·',
        StepResult::Pass => '✓',
        StepResult::Fail => '✗',
        StepResult::Error => '!',
        StepResult::Skip => 's',
    }
}

fn plots<'a>(all: impl Iterator<Item = &'a Series>) -> Block {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar =
        |share: Option<f64>| share.map_or('·', |it| BARS[((it * 7.0).round() as usize).min(7)]);
    let row = |it: &Series| {
        vec![
            it.name.clone(),
            it.shares().map(bar).collect(),
            it.latest(),
            it.words(it.highest()),
        ]
    };
    Block::Table(
        [["Measure", "By day", "Latest", "Highest"]
            .map(String::from)
            .into()]
        .into_iter()
        .chain(all.map(row))
        .collect(),
    )
}
