//! The core checks of a sandbox's state and of the org's listings.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::{Mirror, command, executions, lifecycle, listing};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Entry, Fault, Kind, Step, check, generate, org};

pub const WRONG_DETAILS: Fault = Fault::new(
    Kind::InconsistentState,
    "`get` gives the wrong name or runtime",
);
const NO_DETAILS: Fault = Fault::new(
    Kind::MalformedReply,
    "`get` gives an empty region or time of creation",
);
const BAD_FIGURE: Fault = Fault::new(Kind::InconsistentState, "`stats` gives a negative figure");
const NO_RUNTIME: Fault = Fault::new(
    Kind::InconsistentState,
    "`runtime list` has no usable runtime",
);

pub fn pause_and_resume(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.change([Change::Put(
        generate::name(),
        Entry::file(generate::content(200)),
    )]);
    mirror.pause();
    mirror.resume();
    mirror.check();
}

pub fn get(step: &Step) {
    let info = lifecycle::reaches(step.sandbox(), Phase::Ready, "create");
    check::equal(WRONG_DETAILS, step.sandbox().name(), info.name());
    check::equal(WRONG_DETAILS, step.runtime(), info.runtime());
    // The region travels only in the host's name, so behind another URL it may be any.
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
