//! The real CLI on a noisy service, and a CLI that is newer than any that is known.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::IntoResponse;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::support::{
    Cloud, Proxy, TEST_ORG, World, at_once, bugs, column, real_cli, write_program,
};

fn run(flags: &str) -> String {
    format!("run --pace off --cli {} {flags}", real_cli("2.0.21"))
}

#[test]
fn output_that_the_cli_cuts_off_is_one_finding_about_the_cli() {
    let report = World::new().report(
        &run("--local --all-cli --conditions late-streams=100 --actions A1,A9"),
        0,
    );
    assert_eq!(column(&report["actions"], "result"), ["pass"; 2]);
    let titles = column(&report["findings"], "title");
    assert!(
        matches!(&titles[..], [only] if only.contains("should not cut off output that comes late")),
        "{titles:?}"
    );
}

#[test]
fn a_stream_that_a_gateway_drops_once_is_no_bug() {
    let cases = [
        ("2.0.21", "K3.closed", "GET", "/stdout"),
        ("2.0.21", "K3.closed", "PUT", ""),
        ("2.0.21", "A1", "GET", "/stdout"),
        ("2.0.21", "A18.job-logs-again", "GET", "/stdout"),
        ("1.0.64", "K3.closed", "GET", "/stdout"),
        ("1.0.54", "A1", "GET", "/stdout"),
    ];
    at_once(&cases, |&(version, check, method, end)| {
        let (cloud, dropped) = (Cloud::start(""), Arc::new(AtomicBool::new(false)));
        let flag = dropped.clone();
        let proxy = Proxy::before_streams(&cloud, move |it| {
            let is_it = it.starts_with(method) && it.contains("/streams/") && it.ends_with(end);
            (is_it && !flag.swap(true, Ordering::Relaxed))
                .then(|| StatusCode::BAD_GATEWAY.into_response())
        });
        let cli = real_cli(version);
        let run = format!("run --pace off --no-triage --all-cli --cli {cli} --actions {check}");
        let report = proxy.world().report(&run, 0);
        assert!(
            dropped.load(Ordering::Relaxed)
                && report["actions"][0]["result"] == "pass"
                && report["retried"]["502"] == 1,
            "{version} {check} {method}: {report}"
        );
    });
}

#[test]
fn the_clis_own_retries_are_seen_and_a_lagging_look_up_is_waited_for() {
    let cloud = Cloud::start("--fault exec-reply-lost --conditions lag --behaviour creating-first");
    let report = World::on(&cloud).report(&run("--actions A11.runs-once"), 0);
    assert_eq!(
        (&report["retried"]["502"], &report["actions"][0]["result"]),
        (&json!(1), &json!("pass"))
    );
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn only_calls_under_test_go_through_the_cli_unless_all_are_to() {
    let direct_requests = |flag: &str| {
        let cloud = Cloud::start("");
        cloud.request(Method::PUT, "/_emulator/requests", None);
        World::on(&cloud)
            .run(&run(&format!("--actions B4 {flag}")))
            .exits(0);
        let requests = cloud.request(Method::GET, "/_emulator/requests", None);
        let is_direct = |it: &&Value| {
            it["headers"]["user-agent"]
                .as_str()
                .unwrap()
                .starts_with("fuzz-host/")
        };
        column(
            &json!(
                requests
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(is_direct)
                    .collect::<Vec<_>>()
            ),
            "path",
        )
        .join(" ")
    };
    let paths = direct_requests("");
    assert!(
        paths.contains("/fs/mkdir/") && !paths.contains("/fs/rm/"),
        "{paths}"
    );
    assert_eq!(direct_requests("--all-cli"), "");
}

/// It calls itself 3.1.9 and has `--parents` as `--make-parents`. Like Node, it loses what a pipe
/// has not taken when it exits.
fn newer_cli(world: &World) {
    let script = format!(
        r#"#!/bin/sh
case " $* " in
" --version ") echo 3.1.9; exit ;;
" --help=json ") {cli} "$@" >schema; sed 's/"name": *"parents"/"name": "makeParents"/' schema; exit ;;
*" --parents "*) echo "error: unknown option '--parents'" >&2; exit 1 ;;
esac
[ -p /dev/stdout ] || exec {cli} "$@"
{cli} "$@" | head -c 65536
"#,
        cli = real_cli("2.0.21")
    );
    write_program(&world.path("newer"), &script);
}

#[test]
fn a_job_of_which_a_newer_cli_stops_most_has_tested_too_little() {
    let world = World::new();
    newer_cli(&world);
    let run = "run --local --pace off --cli ./newer --actions A1,B1,F9.mkdir-again";
    world.run(run).exits(2).says("too little was tested");
}

#[test]
fn a_newer_cli_is_called_untested_and_what_it_has_renamed_is_skipped() {
    let world = World::new();
    newer_cli(&world);
    let report = world.report(
        "run --local --pace off --cli ./newer --actions B1,A11.long-then-fails,I4 --out record",
        0,
    );
    assert_eq!(
        column(&report["actions"], "result"),
        ["skip", "pass", "fail"]
    );
    assert!(
        report["actions"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("has no `--parents`")
    );
    assert_eq!(
        (&bugs(&report)[0]["known_as"], &report["cli_untested"]),
        (&json!("cli-fault"), &json!(true))
    );
    for file in ["report.md", "report.html", "junit.xml", "tasks.json"] {
        assert!(
            world
                .read(&format!("record/{file}"))
                .contains("untested with"),
            "{file}"
        );
    }
}

#[test]
fn a_login_that_only_the_cli_can_read_is_named_as_why_nobody_is_blamed() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let mut world = World::on(&cloud);
    world
        .env
        .retain(|(name, _)| name != "AGENTUITY_CLI_API_KEY");
    let script = format!(
        "#!/bin/sh\nAGENTUITY_CLI_API_KEY=in-a-keychain exec {} \"$@\"",
        real_cli("2.0.21")
    );
    write_program(&world.path("keychain"), &script);
    world.write("fuzz-host.toml", "shrink_time = 0\nregions = ['usw']");
    world
        .patient()
        .run("run --cli ./keychain --actions A2 --pace off")
        .exits(1)
        .prints("only the CLI can read the login");
    assert!(
        cloud.tasks("bug")[0]["description"]
            .as_str()
            .unwrap()
            .contains("only the CLI can read the login")
    );
}

/// The real CLI, but for the command with these words, for which `instead` runs.
fn changed_cli(world: &World, words: &str, instead: &str) {
    let cli = real_cli("2.0.21");
    let script = format!(
        "#!/bin/sh\ncli={cli}\ncase \" $* \" in *\" {words} \"*) {instead} ;; *) exec $cli \"$@\" ;; esac\n"
    );
    write_program(&world.path("changed"), &script);
}

#[test]
fn tools_that_a_sandbox_has_lost_do_not_pass_for_a_poor_image() {
    let world = World::new();
    let loses_tools = format!(
        r#"$cli "$@"; id=$(echo "$*" | grep -o 'sbx_[0-9a-z]*'); {{
        $cli cloud sandbox exec $id --org-id {TEST_ORG} -- sh -c 'mkdir /tmp/p; ln -s /bin/sh /tmp/p/sh'
        $cli cloud sandbox env $id PATH=/tmp/p --org-id {TEST_ORG}; }} >/dev/null 2>&1"#
    );
    changed_cli(&world, "sandbox resume", &loses_tools);
    let run = "run --local --pace off --no-triage --cli ./changed --keep-going --actions D1,A4";
    assert_eq!(
        column(&world.report(run, 1)["actions"], "result"),
        ["fail", "pass"]
    );
}

#[test]
fn a_replay_sends_even_a_set_up_through_the_cli() {
    let world = World::new();
    changed_cli(&world, "fs mkdir", "echo 'TypeError: boom' >&2; exit 1");
    world
        .run(
            "run --local --pace off --no-triage --cli ./changed --all-cli --actions B4 --out found",
        )
        .exits(1);
    world.run("replay found --cli ./changed").exits(1);
}

#[test]
fn a_known_bug_of_the_cli_does_not_hide_the_same_failure_of_the_service() {
    let cloud = Cloud::start("--fault stack-trace-errors");
    let world = World::on(&cloud);
    world.run(&run("--no-triage --actions I3,A1")).exits(0);
    let report = world.report(&run("--no-triage --actions I3,F4"), 1);
    assert_eq!(column(&json!(bugs(&report)), "action"), ["F4", "I3"]);
}

#[test]
fn a_replay_takes_the_short_cuts_too() {
    let cloud = Cloud::start("");
    let proxy = Proxy::before(&cloud, |request| {
        request
            .contains("/fs/mkdir/")
            .then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    });
    let world = proxy.world();
    // Its own `mkdir` goes past the proxy, as if it were too slow for a race.
    let past = format!(
        r#"AGENTUITY_CATALYST_URL={0} AGENTUITY_SANDBOX_URL={0} exec $cli "$@""#,
        cloud.url
    );
    changed_cli(&world, "fs mkdir", &past);
    let run = "run --pace off --no-triage --no-file --cli ./changed --actions B4";
    world.run(&format!("{run} --all-cli")).exits(0);
    world.run(&format!("{run} --out found")).exits(1);
    world.run("replay found --cli ./changed").exits(1);
}

#[test]
fn the_cli_alone_does_not_clear_a_bug_that_was_found_without_it() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run("run --driver api --pace off --actions A2 --out found")
        .exits(1);
    cloud.plant(&[]);
    world
        .run(&format!(
            "replay found --driver cli --all-cli --cli {}",
            real_cli("2.0.21")
        ))
        .exits(2)
        .says("too slow for");
}

#[test]
fn a_cli_that_prints_nothing_without_json_is_caught() {
    let world = World::new();
    let silent = r#"case " $* " in *" --json "*) exec $cli "$@" ;; esac"#;
    changed_cli(&world, "sandbox get", silent);
    let run = "run --local --pace off --no-triage --cli ./changed --actions K5.text";
    assert_eq!(bugs(&world.report(run, 1))[0]["check"], "K5.text");
}
