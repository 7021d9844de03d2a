//! The core checks of a sandbox's state and of the org's listings.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_checks::{SandboxModel, command, executions, lifecycle, listing};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Check, Failure, Kind, check, generate, org};

pub const WRONG_DETAILS: Failure = Failure::new(
    Kind::InconsistentState,
    "`get` gives the wrong name or runtime",
);
const NO_DETAILS: Failure = Failure::new(
    Kind::MalformedReply,
    "`get` gives an empty region or time of creation",
);
const BAD_FIGURE: Failure =
    Failure::new(Kind::InconsistentState, "`stats` gives a negative figure");
const NO_RUNTIME: Failure = Failure::new(
    Kind::InconsistentState,
    "`runtime list` has no usable runtime",
);

pub const PAUSE: Check = Check::new("pause", "A file outlives a pause", |step| {
    let mut model = SandboxModel::new(step);
    model.change([Change::file(&generate::name(), generate::content(200))]);
    model.check_pause_and_resume();
})
.promised_by(CHECKLIST);

pub const GET: Check = Check::new("get", "`get` describes the sandbox", |step| {
    lifecycle::reaches(step.sandbox(), Phase::Ready, "create");
    let info = step.sandbox().get().run();
    check::equal(WRONG_DETAILS, step.sandbox().name(), info.name());
    check::equal(WRONG_DETAILS, step.runtime(), info.runtime());
    // A client picks the region by host name, so with a custom URL `get` may show any region.
    check::that(
        NO_DETAILS,
        !info.region().is_empty() && !info.created_at().is_empty(),
        "both",
        &info,
    );
    info.resources();
})
.promised_by(CHECKLIST);

pub const LIST: Check = Check::new("list", "`list` has the sandbox", |step| {
    listing::shows(step.sandbox(), Phase::Ready);
})
.promised_by(CHECKLIST);

pub const EXECUTIONS: Check =
    Check::new("executions", "`execution list` has the command", |step| {
        let output = step.sandbox().exec(["echo", &generate::word()]).run();
        command::exits(&output, 0);
        executions::surely_listed(step.sandbox(), &[output]);
    })
    .promised_by(CHECKLIST);

pub const STATS: Check = Check::new("stats", "`stats` has figures", |_| {
    let stats = org::stats().run();
    for figure in [
        "totalActive",
        "running",
        "idle",
        "totalExecutions",
        "totalCpuTimeMs",
    ] {
        check::that(
            BAD_FIGURE,
            stats.get::<f64>(figure) >= 0.0,
            "figures of 0 or more",
            &stats,
        );
    }
})
.promised_by(CHECKLIST);

pub const RUNTIMES: Check = Check::new("runtimes", "Each runtime has an id and a name", |_| {
    let runtimes = org::runtimes().run().items;
    let usable = runtimes
        .iter()
        .all(|runtime| !runtime.id().is_empty() && !runtime.name().is_empty());
    check::that(
        NO_RUNTIME,
        usable && !runtimes.is_empty(),
        "at least one, each with an id and a name",
        runtimes,
    );
})
.promised_by(CHECKLIST);
