//! Runs scripts against a stand-in for the CLI, to show that only a right reply gives exit 0.

use std::process::Command;

use agentuity::command::{Call, Ending, Op, Reply};
use serde_json::json;

use super::Verdict;
use super::tests::{sent, transcript};
use crate::check::{Judgement, Reading};

const KILLED: &str = "return 137";
const ACCEPTED: &str = r#"echo '{"success": true}'"#;
const IDLE: &str = r#"echo '{"status": "idle"}'"#;

fn refused(status: u16) -> String {
    format!(r#"echo '{{"error": {{"status": {status}}}}}' >&2; return 1"#)
}

/// The exit status of a script that judges `op`, with the shell code for its reply and for `get`'s.
fn exit_of(op: Op, reading: &Reading, reply: &str, get: &str) -> i32 {
    let call = Call::new(op, "org_1", "usw").with("sandbox", "sbx_1");
    let verdict = Verdict {
        reading: reading.clone(),
        is_patient: false,
    };
    run(
        &transcript(vec![sent(call, (0, 0), None)]).script(Some(&verdict)),
        reply,
        get,
    )
}

fn run(lines: &[String], reply: &str, get: &str) -> i32 {
    let cli = format!(
        r#"agentuity() {{ case $3 in
            create) echo '{{"sandboxId": "sbx_2"}}';; delete) ;; get) {get};; *) {reply};;
        esac; }}"#
    );
    let script = format!("{cli}\n{}", lines.join("\n"));
    let ran = Command::new("bash").args(["-c", &script]).output().unwrap();
    ran.status.code().unwrap()
}

/// What a judgement makes of a reply that succeeded, where `right` is the only right value.
fn reading(of: &str, right: bool) -> Reading {
    let reply = Reply {
        json: Some(json!({})),
        ..Reply::silent(Ending::Exited(0))
    };
    let judgement = json!({ "of": of, "one_of": [right] }).to_string();
    let judgement: Judgement = judgement.parse().unwrap();
    judgement.find_wrong(&reply).unwrap()
}

#[test]
fn a_refusal_counts_only_from_a_sandbox_that_is_still_there() {
    let must_refuse = reading("success", false);
    let exit = |reply: &str, get: &str| exit_of(Op::Resume, &must_refuse, reply, get);
    assert_eq!(exit(ACCEPTED, IDLE), 1);
    assert_eq!(exit(&refused(404), IDLE), 0);
    assert_eq!(exit(&refused(404), &refused(404)), 2);
    for status in ["terminated", "deleted", "failed"] {
        assert_eq!(
            exit(&refused(404), &IDLE.replace("idle", status)),
            2,
            "{status}"
        );
    }
}

#[test]
fn a_cli_that_dies_without_a_word_tells_nothing() {
    let mut no_5xx = reading("server-error", true);
    no_5xx.right = vec!["false".to_owned()];
    // What the second makes has to be deleted, so its reply takes another way.
    for op in [Op::Resume, Op::SnapshotCreate] {
        assert_eq!(exit_of(op, &no_5xx, &refused(500), IDLE), 1, "{op}");
        assert_eq!(exit_of(op, &no_5xx, ACCEPTED, IDLE), 0, "{op}");
        assert_eq!(exit_of(op, &no_5xx, KILLED, IDLE), 2, "{op}");
        assert_eq!(
            exit_of(op, &reading("success", false), KILLED, IDLE),
            2,
            "{op}"
        );
    }
}

#[test]
fn a_call_that_must_succeed_is_not_blamed_for_a_lost_login_or_a_dead_cli() {
    let must_succeed = Judgement::must_succeed(0).find_wrong(&Reply::silent(Ending::Exited(1)));
    let exit = |reply: &str| exit_of(Op::Resume, must_succeed.as_ref().unwrap(), reply, IDLE);
    assert_eq!(
        [ACCEPTED, &refused(400), &refused(401), KILLED].map(exit),
        [0, 1, 2, 2]
    );
}

#[test]
fn an_earlier_call_that_was_refused_must_reach_the_service_again() {
    let call = |op| Call::new(op, "org_1", "usw").with("sandbox", "sbx_1");
    let judgement = json!({ "of": "field", "path": ["status"], "one_of": ["idle"] }).to_string();
    let reply = Reply {
        json: Some(json!({ "status": "paused" })),
        ..Reply::silent(Ending::Exited(0))
    };
    let verdict = Verdict {
        reading: judgement
            .parse::<Judgement>()
            .unwrap()
            .find_wrong(&reply)
            .unwrap(),
        is_patient: false,
    };
    for op in [Op::Resume, Op::SnapshotCreate] {
        let mut trigger = sent(call(op), (0, 2), None);
        (trigger.record.exit_code, trigger.record.output) = (Some(1), "HTTP 500".to_owned());
        // Rounding can make a call seem to start before the last has ended.
        let lines =
            transcript(vec![trigger, sent(call(Op::Get), (1, 1), None)]).script(Some(&verdict));
        let replies = [
            ACCEPTED,
            &refused(409),
            &refused(500),
            &refused(503),
            &refused(401),
            KILLED,
        ];
        assert_eq!(
            replies.map(|it| run(&lines, it, IDLE)),
            [0, 0, 0, 2, 2, 2],
            "{op}"
        );
        assert_eq!(
            run(&lines, ACCEPTED, r#"echo '{"status": "paused"}'"#),
            1,
            "{op}"
        );
    }
}
