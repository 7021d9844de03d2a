//! A plugin that misbehaves in a different way in each action, for the tests of containment. It
//! uses `Fault`, the SDK's older name for `Failure`, so that the alias is tested.

mod checks;
mod conduct;
mod limits;
mod routes;

use fuzz_host_sdk::{Action, Grant, Step, plugin};

const GRANTS: &[Grant] = &[Grant::Create, Grant::File];

const fn action(id: &'static str, run: fn(&Step)) -> Action {
    Action::new(id, "Misbehaves", run).needs(GRANTS)
}

plugin! {
    "Routes" => [
        action("other-sandbox", routes::other_sandbox),
        action("other-snapshot", routes::other_snapshot),
        action("other-org", routes::other_org),
        action("own-delete", routes::own_delete),
        action("own-name", routes::own_name),
        action("task", routes::task),
        action("snapshot-build", routes::snapshot_build),
        action("port", routes::port),
        action("public", routes::public),
        action("scope", routes::scope),
        action("network", routes::network),
        action("org-list", routes::org_list),
        action("ai-help", routes::ai_help),
        action("help-json", routes::help_json),
        action("dir-flag", routes::dir_flag),
        action("checkpoint-dots", routes::checkpoint_dots),
        action("upload-at", routes::upload_at),
        action("upload-dots", routes::upload_dots),
        action("upload-backslash", routes::upload_backslash),
        action("upload-link", routes::upload_link),
        action("upload-colon", routes::upload_colon),
        action("unawaited", routes::unawaited),
        action("read-file", routes::read_file),
        action("write-file", routes::write_file),
        action("environment", routes::environment),
        action("socket", routes::socket),
        action("download-link", routes::download_link),
        action("download-find", routes::download_find),
        action("flags-as-data", routes::flags_as_data),
    ],
    "Limits" => [
        action("memory", limits::memory),
        action("held", limits::held),
        action("held-replies", limits::held_replies),
        action("handles", limits::handles),
        action("stack", limits::stack),
        action("spin", limits::spin),
        action("host-sleep", limits::host_sleep),
        action("wasi-sleep", limits::wasi_sleep),
        action("commands", limits::commands),
        action("draws", limits::draws),
        action("big-draw", limits::big_draw),
        action("traffic", limits::traffic),
        action("assertions", limits::assertions),
        action("remarks", limits::remarks),
        action("log", limits::log),
        action("output", limits::output),
        action("big-upload", limits::big_upload),
        action("entries", limits::entries),
        action("sandboxes", limits::sandboxes),
        action("snapshots", limits::snapshots),
        action("all-at-once", limits::all_at_once),
    ],
    "Conduct" => [
        action("panic", conduct::panic),
        action("exit", conduct::exit),
        action("empty-range", conduct::empty_range),
        action("bad-kind", conduct::bad_kind),
        action("suggest-then-trap", conduct::suggest_then_trap),
        action("no-assertion", conduct::no_assertion),
        action("by-the-clock", conduct::by_the_clock),
        action("false-alarm", conduct::false_alarm),
        action("wasi-random", conduct::wasi_random),
        action("honest", conduct::honest),
        action("prints-secrets", conduct::prints_secrets),
        action("ci-commands", conduct::ci_commands),
        action("many-suggestions", conduct::many_suggestions),
        Action::new("undeclared", "Creates without saying so", limits::snapshots),
    ],
    "Checks" => [
        Action::of_checks("mixed", "Has checks that end in every way", checks::MIXED).needs(GRANTS),
        Action::of_checks("same-bug", "Has two checks with one bug", checks::SAME_BUG).needs(GRANTS),
        Action::of_checks("check-undeclared", "Misbehaves", checks::UNDECLARED),
        Action::of_checks("check-twice", "Misbehaves", checks::TWICE),
        Action::of_checks("check-ends-twice", "Misbehaves", checks::ENDS_TWICE),
        Action::of_checks("check-never-ends", "Misbehaves", checks::NEVER_ENDS),
    ],
    "Hedge" => [Action::new("hedge", "Is in a category one letter from Edge", conduct::honest)],
    "Text | @everyone" => [
        Action::new("hostile-text", conduct::HOSTILE, conduct::hostile_text).needs(GRANTS),
    ],
}
