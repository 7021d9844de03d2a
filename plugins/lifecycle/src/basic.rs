//! The core checks of a sandbox's state and of the org's listings.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::{SandboxModel, command, executions, lifecycle, listing};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Failure, Kind, Step, check, generate, org};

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

pub fn pause_and_resume(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.change([Change::file(&generate::name(), generate::content(200))]);
    model.check_pause_and_resume();
}

pub fn get(step: &Step) {
    let info = lifecycle::reaches(step.sandbox(), Phase::Ready, "create");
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
}

pub fn list(step: &Step) {
    listing::shows(step.sandbox(), Phase::Ready);
}

pub fn executions(step: &Step) {
    let output = step.sandbox().exec(["echo", &generate::word()]).run();
    command::exits(&output, 0);
    executions::listed(step.sandbox(), &[output]);
}

pub fn stats(_: &Step) {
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
}

pub fn runtimes(_: &Step) {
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
}
