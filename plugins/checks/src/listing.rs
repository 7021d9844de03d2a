//! What must hold of listings, which may lag, be long, and change while they are read.

use std::time::Duration;

use fuzz_host_sdk::records::{ListedSandbox, Page, Phase, SandboxInfo};
use fuzz_host_sdk::{Call, Failure, Judgement, Kind, Sandbox, advice, check, org, poll};

/// How far a listing may be behind.
pub const LAG: Duration = Duration::from_secs(15);

/// The most that the service gives on one page.
pub const MAX_PAGE: usize = 100;

/// How many pages are searched. The listing is newest first, so this run's sandboxes come early.
const MAX_PAGES: usize = 20;

/// How long pages that disagree are read again before that counts as a bug.
const PAGING_PATIENCE: Duration = Duration::from_millis(300);

const UNLISTED: Failure = Failure::new(
    Kind::InconsistentState,
    "a live sandbox is missing from `list`",
);
pub const STALE: Failure = Failure::new(
    Kind::InconsistentState,
    "`list` shows a status that the sandbox no longer has",
);
const STILL_LISTED: Failure = Failure::new(
    Kind::InconsistentState,
    "a deleted sandbox is listed as live",
);
const DISAGREES: Failure = Failure::new(
    Kind::InconsistentState,
    "`list` and `get` disagree about a sandbox",
);
const NAME_FILTER: Failure = Failure::new(
    Kind::InconsistentState,
    "`list --name` gives the wrong sandboxes",
);
const STATUS_FILTER: Failure = Failure::new(
    Kind::InconsistentState,
    "`list --status` gives the wrong sandboxes",
);
const FILTERED_TOTAL: Failure = Failure::new(
    Kind::InconsistentState,
    "the total of `list` does not follow its filters",
);

/// How long a listing that others keep changing is given to stand still.
const QUIET_PATIENCE: Duration = Duration::from_secs(5);

/// The sandbox's entry in the unfiltered listing, newest first.
fn entry(sandbox: &Sandbox) -> Option<ListedSandbox> {
    for offset in (0..MAX_PAGES).map(|page| page * MAX_PAGE) {
        let page = org::sandboxes()
            .with("limit", MAX_PAGE)
            .with("offset", offset)
            .run()
            .items;
        let is_last = page.len() < MAX_PAGE;
        let found = page.into_iter().find(|entry| entry.id() == sandbox.id());
        if found.is_some() || is_last {
            return found;
        }
    }
    None
}

fn named(sandbox: &Sandbox) -> Call<Page<ListedSandbox>> {
    org::sandboxes()
        .with("name", sandbox.name())
        .with("limit", MAX_PAGE)
}

fn has(page: &Page<ListedSandbox>, sandbox: &Sandbox) -> bool {
    page.items.iter().any(|entry| entry.id() == sandbox.id())
}

fn is_listed(sandbox: &Sandbox) -> Judgement {
    Judgement::listed("sandboxes", ("id", sandbox.id()))
}

fn is_listed_as(sandbox: &Sandbox, phase: Phase) -> Judgement {
    Judgement::item(
        "sandboxes",
        ("id", sandbox.id()),
        "status",
        phase.statuses().iter().copied(),
    )
}

/// The listing has the sandbox, in this phase.
pub fn shows(sandbox: &Sandbox, phase: Phase) -> ListedSandbox {
    let in_phase = |entry: &ListedSandbox| Phase::of(&entry.status()) == phase;
    let Some(entry) = poll(
        LAG,
        || entry(sandbox),
        |entry| entry.as_ref().is_some_and(in_phase),
    ) else {
        check::fail(
            UNLISTED.judged(is_listed(sandbox)),
            format_args!("an entry for {}", sandbox.id()),
            "none",
        );
    };
    check::that(
        STALE.judged(is_listed_as(sandbox, phase)),
        in_phase(&entry),
        phase.statuses().join(" or "),
        entry.status(),
    );
    entry
}

/// The listing agrees with `info`, the reply of `get`.
pub fn agrees(sandbox: &Sandbox, info: &SandboxInfo) {
    let entry = shows(sandbox, Phase::of(&info.status()));
    let got = (Some(info.name()), info.description(), Some(info.region()));
    check::equal(
        DISAGREES,
        got,
        (entry.name(), entry.description(), entry.region()),
    );
    advice::same_format("createdAt", info.fields(), entry.fields());
}

/// Filtering by the sandbox's name and present status finds it. The status `other` does not.
pub fn filters(sandbox: &Sandbox, other: &str) {
    // The status is read each time, since `paused` may settle into `suspended`.
    let read = || {
        let status = sandbox.get().run().status();
        (named(sandbox).with("status", &status).run(), status)
    };
    let (page, status) = poll(LAG, read, |(page, _)| has(page, sandbox));
    if !has(&page, sandbox) {
        let by_name = named(sandbox).run();
        check::that(
            NAME_FILTER.judged(is_listed(sandbox)),
            has(&by_name, sandbox),
            sandbox.name(),
            by_name.items,
        );
        check::fail(
            STATUS_FILTER,
            format_args!("{} among those that are {status}", sandbox.id()),
            "it is absent",
        );
    }
    check::equal(
        FILTERED_TOTAL.judged(Judgement::field("total", [page.items.len()])),
        page.items.len() as u64,
        page.total,
    );
    // The match may be by substring.
    let foreign = page.items.iter().find(|entry| {
        !entry
            .name()
            .is_some_and(|name| name.contains(sandbox.name()))
    });
    check::that(
        NAME_FILTER,
        foreign.is_none(),
        format_args!("only {}", sandbox.name()),
        foreign,
    );
    let page = poll(
        LAG,
        || named(sandbox).with("status", other).run(),
        |page| !has(page, sandbox),
    );
    check::that(
        STATUS_FILTER.judged(Judgement::unlisted("sandboxes", ("id", sandbox.id()))),
        !has(&page, sandbox),
        format_args!("only sandboxes that are {other}"),
        page.items,
    );
}

/// The sandbox is not listed, or is listed as ended, and stays so.
pub fn drops(sandbox: &Sandbox) {
    let live = || {
        let mut entries = named(sandbox).run().items.into_iter();
        entries
            .find(|entry| entry.id() == sandbox.id() && Phase::of(&entry.status()) != Phase::Ended)
    };
    let entry = poll(LAG, live, Option::is_none).or_else(live);
    check::that(
        STILL_LISTED.judged(is_listed_as(sandbox, Phase::Ended).or_no_item()),
        entry.is_none(),
        "no entry, or one that has ended",
        entry,
    );
}

/// Pages of `size` items agree with one large page. `list` makes the call, and `id` names an item.
/// If the listing keeps changing meanwhile, nothing can be concluded, and the check is skipped.
pub fn pages<T: 'static>(size: usize, list: impl Fn() -> Call<Page<T>>, id: fn(&T) -> String) {
    const WALKED: usize = 3;
    let read = |limit: usize, offset: usize| {
        let page = list().with("limit", limit).with("offset", offset).run();
        (page.items.iter().map(id).collect::<Vec<_>>(), page.total)
    };
    let walk = || {
        let whole = read(MAX_PAGE, 0);
        // Read the first few offsets. If one page holds everything, read at and past the end too.
        let ends = [whole.0.len().saturating_sub(1), whole.0.len()];
        let ends = ends
            .into_iter()
            .filter(|&end| end >= WALKED && whole.0.len() < MAX_PAGE);
        let offsets = || (0..WALKED).chain(ends.clone());
        let part = |offset| {
            (
                whole.0.iter().skip(offset).take(size).cloned().collect(),
                whole.1,
            )
        };
        let expected: Vec<(Vec<String>, u64)> = offsets().map(part).collect();
        let walked: Vec<_> = offsets().map(|offset| read(size, offset)).collect();
        let total_fits = whole.0.len() == MAX_PAGE.min(whole.1 as usize);
        let holds = expected == walked && total_fits;
        (holds || read(MAX_PAGE, 0) == whole).then_some((holds, expected, walked, whole.0.len()))
    };
    let undisturbed = || {
        poll(QUIET_PATIENCE, walk, Option::is_some)
            .unwrap_or_else(|| check::skip("the listing kept changing while its pages were read"))
    };
    let (holds, expected, walked, count) = poll(PAGING_PATIENCE, undisturbed, |(holds, ..)| *holds);
    let expected = format_args!("pages and totals that fit a listing of {count}: {expected:?}");
    check::that(wrong_pages(list().name()), holds, expected, walked);
}

const LISTINGS: [&str; 6] = [
    "list",
    "snapshot list",
    "runtime list",
    "execution list",
    "job list",
    "events",
];

/// A failure of one listing, which the same in a listing before it explains: they take the same options.
fn of_listing(command: &str, label: fn(&str) -> String) -> Failure {
    let failure = |command| Failure::composed(Kind::InconsistentState, label(command));
    let before = LISTINGS.into_iter().take_while(|it| *it != command);
    failure(command).explained_by(before.map(failure))
}

pub fn wrong_pages(command: &str) -> Failure {
    of_listing(command, |it| {
        format!("the pages of `{it}` do not add up to the whole")
    })
}

/// Wrong pages of this listing explain it, and so do those of one before it.
pub fn beyond_its_end(command: &str) -> Failure {
    let before = LISTINGS.into_iter().take_while(|it| *it != command);
    Failure::composed(
        Kind::InconsistentState,
        format!("`{command}` has items beyond its end"),
    )
    .explained_by([command].into_iter().chain(before).map(wrong_pages))
}

pub fn ignores_limit(command: &str) -> Failure {
    let foreign = (command == "execution list").then_some(crate::executions::FOREIGN);
    of_listing(command, |it| format!("`{it}` does not obey --limit")).explained_by(foreign)
}

/// A listing that has at least `limit` items gives exactly that many.
pub fn limited<T: 'static>(call: Call<Vec<T>>, limit: usize) -> Vec<T> {
    let failure = ignores_limit(call.name());
    let items = call.with("limit", limit).run();
    check::equal(failure, limit, items.len());
    items
}

/// Times are in this order, to the second.
pub fn in_order(command: &str, times: &[String], newest_first: bool) {
    let seconds = || {
        times
            .iter()
            .map(|time| time.get(.."2000-01-01T00:00:00".len()))
    };
    let holds = if newest_first {
        seconds().rev().is_sorted()
    } else {
        seconds().is_sorted()
    };
    let label = format!("`{command}` is not in the order asked for");
    let expected = if newest_first {
        "newest first"
    } else {
        "oldest first"
    };
    check::that(
        Failure::composed(Kind::InconsistentState, label),
        holds,
        expected,
        times,
    );
}
