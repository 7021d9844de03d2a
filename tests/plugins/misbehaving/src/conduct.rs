//! Mistakes that a plugin's author makes, and text with terminal codes, Markdown and HTML in it.

use std::time::{SystemTime, UNIX_EPOCH};

use fuzz_host_sdk::bindings::fuzz_host::plugin::check as host;
use fuzz_host_sdk::{Fault, Kind, Step, check, draw};

pub const HOSTILE: &str = "\x1b[2J\x1b]0;title\x07 a | b\n```\n# Owned\n![x](http://127.0.0.1/x.png) <img src=x> @everyone";

const WRONG: Fault = Fault::new(Kind::WrongExitCode, "`true` does not exit with 0");

pub fn panic(_: &Step) {
    panic!("the author's own words");
}

pub fn exit(_: &Step) {
    std::process::exit(0);
}

pub fn empty_range(_: &Step) {
    fuzz_host_sdk::bindings::fuzz_host::plugin::draw::integer(2, 1);
}

pub fn bad_kind(_: &Step) {
    host::assert(true, "a label", "catastrophe", "", "");
}

pub fn suggest_then_trap(_: &Step) {
    host::suggest("a suggestion from a broken plugin", "", "");
    std::process::abort();
}

pub fn no_assertion(step: &Step) {
    step.sandbox().exec(["true"]).run();
}

pub fn by_the_clock(step: &Step) {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_nanos();
    let output = step.sandbox().exec(["true", &now.to_string()]).run();
    check::equal(WRONG, Some(0), output.exit_code());
}

pub fn false_alarm(step: &Step) {
    let output = step
        .sandbox()
        .shell(&format!("exit {}", draw::integer(0..=1)))
        .run();
    check::equal(WRONG, Some(0), output.exit_code());
}

/// Reports what WASI gives as random, which must follow from the seed.
pub fn wasi_random(_: &Step) {
    check::skip(wasip2::random::random::get_random_u64());
}

pub fn honest(step: &Step) {
    let output = step
        .sandbox()
        .exec([
            "true",
            &draw::text("ab", 1..=9),
            step.folder_path(),
            &step.name("X"),
        ])
        .run();
    check::equal(WRONG, Some(0), output.exit_code());
}

/// Prints the sandbox's secret with its name, and alone.
pub fn prints_secrets(step: &Step) {
    let script = "cat .env; sed -n '1s/.*=//p' .env";
    let printed = step.sandbox().shell(script).run().stdout();
    let value = printed.lines().last().unwrap();
    println!("{printed}");
    check::note(value);
    check::fail(WRONG, value, &printed);
}

pub fn hostile_text(_: &Step) {
    println!("{HOSTILE}");
    host::note(HOSTILE);
    host::suggest(HOSTILE, HOSTILE, HOSTILE);
    host::assert(false, HOSTILE, "corrupt-data", HOSTILE, HOSTILE);
}

pub fn ci_commands(step: &Step) {
    let text = "a\n::error::owned\n  ::stop-commands::x\n##[error]owned";
    step.sandbox().exec(["echo", text]).run();
    println!("{text}");
    host::note(text);
    host::assert(false, "::error::owned", "corrupt-data", text, text);
}

pub fn many_suggestions(step: &Step) {
    for number in 0..20 {
        step.sandbox().exec(["true", &"a".repeat(10_000)]).run();
        host::suggest(&format!("suggestion {number}"), "", "");
    }
}
