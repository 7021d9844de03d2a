//! The parsers against each form that the CLI prints, and against text made to mislead them.

use proptest::prelude::*;
use serde_json::json;
use strum::IntoEnumIterator;

use super::*;
use crate::command::{Invalid, Trouble};

fn call(op: Op, path: &str) -> Call {
    let mut call = Call::new(op, "org_1", "usw");
    let required = op.spec().params.iter().filter(|param| param.required);
    call.values = required
        .map(|param| (param.name, path.to_owned()))
        .collect();
    call
}

fn failure(call: &Call, stderr: &str) -> Reply {
    read(call, Ending::Exited(1), "", stderr)
}

fn json_error(code: &str, message: &str, details: Value) -> String {
    format!(
        "{:#}\n",
        json!({ "error": { "code": code, "message": message, "details": details } })
    )
}

fn http_error(status: u16, message: &str) -> String {
    let details = json!({ "tag": "APIErrorResponse", "status": status, "sessionId": "sess_1" });
    json_error("API_ERROR", message, details)
}

fn read_error(path: &str, rest: &str, session_id: Option<&str>) -> String {
    let message = format!("Failed to read file \"{path}\": {rest}");
    json_error(
        "API_ERROR",
        &message,
        json!({ "tag": "SandboxResponseError", "sessionId": session_id }),
    )
}

fn traced_error(message: &str, context: &str) -> String {
    format!(
        "[ERROR] APIErrorResponse: {message}\n\n  stack trace:\n    at request (api.js:1:1)\n\n  context:\n    {context}\n\n"
    )
}

fn facts(reply: &Reply) -> (Option<u16>, Option<&str>, Option<Trouble>) {
    let error = reply.error.as_ref().expect("an error");
    (error.status, error.session_id.as_deref(), reply.trouble)
}

#[test]
fn a_json_error_is_found_between_a_hint_and_an_escape() {
    let stderr = format!("[agent] a hint\n{}\x1b[?25h", http_error(500, "boom"));
    let reply = failure(&call(Op::Get, "x"), &stderr);
    let expected = ReplyError {
        message: "boom".into(),
        structured: true,
        code: Some("API_ERROR".into()),
        tag: Some("APIErrorResponse".into()),
        status: Some(500),
        session_id: Some("sess_1".into()),
    };
    assert_eq!((reply.error, reply.trouble), (Some(expected), None));
    assert!(!reply.stderr.contains('\x1b'));
}

#[test]
fn statuses_of_the_environment_are_trouble() {
    for (op, status, trouble) in [
        (Op::Get, 401, Some(Trouble::Login)),
        (Op::Create, 403, Some(Trouble::Login)),
        (Op::TaskGet, 403, Some(Trouble::Login)),
        (Op::FsLs, 403, None),
        (Op::Get, 429, Some(Trouble::RateLimit)),
        (Op::Get, 404, None),
        (Op::Get, 503, None),
    ] {
        assert_eq!(
            failure(&call(op, "x"), &http_error(status, "no")).trouble,
            trouble,
            "{op} {status}"
        );
    }
}

#[test]
fn only_a_503_without_session_or_words_is_unreachable() {
    let stock = "The API service is currently unavailable (HTTP 503). Please try again later.";
    let bare = |message| {
        json_error(
            "API_ERROR",
            message,
            json!({ "tag": "APIErrorResponse", "status": 503 }),
        )
    };
    let copy = call(Op::FsCpOut, "/a");
    for (stderr, expected) in [
        (bare(stock), (None, None, Some(Trouble::Unreachable))),
        (
            read_error("/a", "503 ", None),
            (None, None, Some(Trouble::Unreachable)),
        ),
        (
            traced_error(stock, r#""status":503,"sessionId":null"#),
            (None, None, Some(Trouble::Unreachable)),
        ),
        (bare("no capacity"), (Some(503), None, None)),
        (http_error(503, stock), (Some(503), Some("sess_1"), None)),
        (
            read_error("/a", "503 ", Some("sess_1")),
            (Some(503), Some("sess_1"), None),
        ),
    ] {
        assert_eq!(facts(&failure(&copy, &stderr)), expected, "{stderr}");
    }
}

#[test]
fn an_archive_that_a_gateway_drops_was_cut_off() {
    let trouble = |rest: &str, session_id: Option<&str>| {
        let details = json!({ "tag": "SandboxResponseError", "sessionId": session_id });
        let stderr = json_error(
            "API_ERROR",
            &format!("Failed to upload archive: {rest}"),
            details,
        );
        failure(&call(Op::FsUpload, "/a"), &stderr).trouble
    };
    assert_eq!(trouble("502 Bad Gateway", None), Some(Trouble::CutOff));
    assert_eq!(trouble("502 no storage", Some("sess_1")), None);
    assert_eq!(trouble("500 Oops", None), None);
}

#[test]
fn a_status_that_the_cli_leaves_out_is_recovered() {
    let tagged = |tag, message| json_error("API_ERROR", message, json!({ "tag": tag }));
    let stream = json_error(
        "API_ERROR",
        "Failed to fetch stream: 500 Oops",
        json!({ "status": 500 }),
    );
    for (stderr, status, trouble) in [
        (tagged("SandboxNotFoundError", NOT_FOUND_MESSAGE), 404, None),
        (tagged("SandboxBusyError", BUSY_MESSAGE), 409, None),
        (
            tagged("SandboxResponseError", "Failed to upload archive: 413 big"),
            413,
            None,
        ),
        (
            tagged(
                "SandboxResponseError",
                "Failed to download archive: 429 slow",
            ),
            429,
            Some(Trouble::RateLimit),
        ),
        (
            json_error("PAYMENT_REQUIRED", "out of credit", Value::Null),
            402,
            Some(Trouble::Quota),
        ),
        ("✗ Task not found: task_1\n".to_owned(), 404, None),
        (
            format!("✗ Failed to fetch stream: 500 Oops\n{stream}"),
            500,
            None,
        ),
        (
            "1 | code\nerror: Failed to fetch stream: 401 No\n\nBun v1\n".to_owned(),
            401,
            None,
        ),
    ] {
        assert_eq!(
            facts(&failure(&call(Op::Exec, "x"), &stderr)),
            (Some(status), None, trouble),
            "{stderr}"
        );
    }
}

#[test]
fn a_stack_trace_gives_its_message_status_and_session() {
    let stderr = traced_error(
        "boom\nagain",
        r#""url":"u","statusCode":500,"sessionId":"sess_1""#,
    );
    let reply = failure(&call(Op::Exec, "x"), &stderr);
    assert_eq!(facts(&reply), (Some(500), Some("sess_1"), None));
    let error = reply.error.unwrap();
    assert_eq!(
        (error.message.as_str(), error.structured),
        ("boom\nagain", false)
    );

    let dump = failure(
        &call(Op::Exec, "x"),
        "error: boom\n  sessionId: 'sess_2',\n",
    );
    assert_eq!(facts(&dump), (None, Some("sess_2"), None));
}

#[test]
fn the_clis_own_complaints_are_trouble() {
    let internal = |message| json_error("INTERNAL_ERROR", message, Value::Null);
    for (stderr, trouble) in [
        (
            "[ERROR] Authentication required.\nUse login".to_owned(),
            Trouble::Login,
        ),
        (
            "\x1b[31m[ERROR]\x1b[0m You are not currently logged in".to_owned(),
            Trouble::Login,
        ),
        (
            "[ERROR] error: Invalid region 'zz'\n\nDetails:".to_owned(),
            Trouble::UnknownRegion,
        ),
        (
            internal("ECONNREFUSED: Unable to connect."),
            Trouble::Unreachable,
        ),
        (internal("database is locked"), Trouble::Machine),
        (
            json_error("UNKNOWN_COMMAND", "too many arguments", Value::Null),
            Trouble::Unsupported,
        ),
    ] {
        assert_eq!(
            failure(&call(Op::Get, "x"), &stderr).trouble,
            Some(trouble),
            "{stderr}"
        );
    }
}

#[test]
fn a_usage_error_is_expected_of_an_invalid_call() {
    let stderr = json_error(
        "INVALID_OPTION",
        "unknown option '--fuzzbogus'",
        Value::Null,
    );
    let invalid = Call {
        invalid: Some(Invalid::UnknownFlag),
        ..call(Op::Get, "x")
    };
    assert_eq!(failure(&invalid, &stderr).trouble, None);
}

#[test]
fn a_crash_is_the_clis_fault_but_a_kill_is_the_machines() {
    let ended = |ending| read(&call(Op::Get, "x"), ending, "", "").trouble;
    assert_eq!(ended(Ending::Signalled(11)), None);
    assert_eq!(ended(Ending::Signalled(9)), Some(Trouble::Machine));
    assert_eq!(ended(Ending::Exited(127)), Some(Trouble::Machine));
}

#[test]
fn success_false_is_an_error_despite_exit_0() {
    let stdout = r#"{"success":false,"message":"Cancelled"}"#;
    let reply = read(&call(Op::Delete, "x"), Ending::Exited(0), stdout, "");
    assert_eq!(
        (reply.json, reply.error.unwrap().message.as_str()),
        (None, "Cancelled")
    );
}

#[test]
fn silence_and_mere_warnings_are_no_errors() {
    for (stdout, stderr) in [
        ("", "\x1b[?25h"),
        ("", "a warning"),
        ("{}", "error: ignored"),
    ] {
        let reply = read(&call(Op::Get, "x"), Ending::Exited(0), stdout, stderr);
        assert_eq!((reply.error, reply.trouble), (None, None));
    }
}

#[test]
fn only_whole_and_expected_output_is_a_document() {
    let line = r#"{"stream":"stdout","message":"m"}"#;
    for (op, stdout, expected) in [
        (Op::Get, "{\"a\":1}\n{\"a\":1}".to_owned(), None),
        (Op::Get, "{\"a\":".to_owned(), None),
        (Op::Get, "note\n{}".to_owned(), None),
        (Op::Get, "7".to_owned(), None),
        (
            Op::Whoami,
            "{\"a\":1}\n{\"a\":1}".to_owned(),
            Some(json!({ "a": 1 })),
        ),
        (
            Op::JobLogs,
            format!("{line}\n{{\"jobId\":1}}"),
            Some(json!({ "jobId": 1 })),
        ),
        (Op::JobLogs, line.to_owned(), None),
    ] {
        assert_eq!(document(op, &stdout), expected, "{stdout}");
    }
}

/// Text pieced together from what the parsers look for.
fn misleading() -> impl Strategy<Value = String> {
    let pieces = vec![
        "\n".to_owned(),
        "\": 401 ".to_owned(),
        ": 503".to_owned(),
        "[ERROR] Authentication required.".to_owned(),
        "✗ Failed to fetch stream: 429 x".to_owned(),
        "ECONNREFUSED".to_owned(),
        "\u{9b}31m".to_owned(),
        "\x1b[31m".to_owned(),
        format!("\n{}", http_error(401, "x")),
        traced_error("x", r#""status":429"#),
    ];
    let piece = prop_oneof![4 => prop::sample::select(pieces), 1 => ".{0,5}"];
    prop::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn any_output_is_read_without_panic_or_escapes(
        op in prop::sample::select(Op::iter().collect::<Vec<_>>()),
        code in 0..3,
        (stdout, stderr) in (misleading(), misleading()),
        kept_chars in 0..400usize,
    ) {
        let stderr: String = stderr.chars().take(kept_chars).collect();
        let reply = read(&call(op, "x"), Ending::Exited(code), &stdout, &stderr);
        prop_assert!(!reply.stdout.contains('\x1b') && !reply.stderr.contains('\x1b'));
        prop_assert!(reply.trouble.is_none() || reply.error.is_some());
    }

    #[test]
    fn a_commands_output_is_kept_exactly_and_is_never_trouble(output in misleading(), code in 0..256) {
        let result = json!({ "executionId": "exe_1", "exitCode": code, "output": output });
        let reply = read(&call(Op::Exec, "x"), Ending::Exited(code), &format!("{result:#}"), "");
        prop_assert_eq!((reply.json, reply.error, reply.trouble), (Some(result), None, None));
    }

    #[test]
    fn a_quoted_value_changes_neither_status_nor_trouble(value in misleading()) {
        let context = r#""status":404,"sessionId":"sess_1""#;
        for (stderr, status) in [
            (http_error(404, &value), Some(404)),
            (read_error(&value, &format!("404 {value}"), Some("sess_1")), Some(404)),
            (traced_error(&format!("no {value} here"), context), Some(404)),
            (format!("[ERROR] Target directory does not exist: {value}\nUse -p"), None),
            (format!("[ERROR] Directory is empty: {value}"), None),
        ] {
            let reply = failure(&call(Op::FsCpOut, &value), &stderr);
            let (found, _, trouble) = facts(&reply);
            prop_assert_eq!((found, trouble), (status, None), "{}", stderr);
        }
    }
}
