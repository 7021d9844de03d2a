//! Named checks that fail in set ways, and misuses of the interface for checks.

use fuzz_host_sdk::bindings::fuzz_host::plugin::check as host;
use fuzz_host_sdk::{Check, Failure, Kind, Step, check, draw};

const USED: Failure = Failure::new(Kind::CorruptData, "a failed check's sandbox is used again");

fn fail(step: &Step, label: &str) {
    step.sandbox()
        .exec(["touch", "/home/agentuity/spoilt"])
        .run();
    check::fail(
        Failure::composed(Kind::CorruptData, label.to_owned()),
        "",
        "",
    );
}

fn pass(step: &Step) {
    let output = step
        .sandbox()
        .exec(["test", "-e", "/home/agentuity/spoilt"])
        .run();
    check::equal(USED, Some(1), output.exit_code());
}

fn needs_broken_set_up(step: &Step) {
    step.shared("broken", |step| fail(step, "the set-up fails"));
}

pub const MIXED: &[Check] = &[
    Check::new("passes", "Passes", pass),
    Check::new("promised", "Fails", |step| {
        fail(step, "a promise is broken")
    })
    .promised_by("a test"),
    Check::new("skips", "Skips", |_| check::skip("it does not apply")),
    Check::new("expected", "Fails", |step| fail(step, "a hope is dashed")),
    Check::new("inputs", "Fails on two of three inputs", |step| {
        check::input("first", || fail(step, "an input fails"));
        check::input("second", || pass(step));
        check::input("third", || fail(step, "an input fails"));
    }),
    Check::new("set-up", "Fails in its set-up", needs_broken_set_up),
    Check::new("same-set-up", "Needs that set-up too", needs_broken_set_up),
    Check::new("draws", "Notes a draw", |step| {
        check::note(draw::integer(0..=u64::MAX));
        pass(step);
    })
    .promised_by("a test"),
];

pub const SAME_BUG: &[Check] = &[
    Check::new("hoped", "Fails", |step| fail(step, "one bug")),
    Check::new("promised", "Fails", |step| fail(step, "one bug")).promised_by("a test"),
];

pub const UNDECLARED: &[Check] = &[Check::new("a", "Begins another", |_| _ = host::begin("b"))];
pub const TWICE: &[Check] = &[Check::new("a", "Begins itself", |_| _ = host::begin("a"))];
pub const ENDS_TWICE: &[Check] = &[Check::new("a", "Ends itself", |_| host::end())];
pub const NEVER_ENDS: &[Check] = &[Check::new("a", "Leaves one open", |_| {
    host::begin_set_up("s")
})];
