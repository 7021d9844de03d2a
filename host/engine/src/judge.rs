//! The rules that every reply must meet, whichever action asked for it.

use std::sync::LazyLock;
use std::time::Duration;

use agentuity::command::{Call, Ending, Reply, ReplyError};
use regex::Regex;

use crate::step::{Failure, FailureKind, Suggestion};

/// SIGILL, SIGTRAP, SIGABRT, SIGFPE and SIGSEGV. Any other signal came from outside.
pub const CRASH_SIGNALS: [i32; 5] = [4, 5, 6, 8, 11];

/// Stack traces of JavaScript, Go, Python and Rust, and the banners of crashes.
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r"(?m)^\s+at .*:[0-9]+:[0-9]+\)?$|goroutine [0-9]+ \[|Traceback \(most recent|panicked at |^panic[:(]|^Bun v[0-9]|Segmentation fault";
    Regex::new(signs).expect("the pattern is valid")
});

/// Words that an error can be made of without saying anything. The SDK judges by the same list.
const EMPTY_WORDS: &str = include_str!("empty-words.txt");

const STACK_TRACE: &str = "prints a stack trace";

/// The first rule that the reply breaks. Trouble of the environment is not judged here.
pub fn broken_rule(call: &Call, reply: &Reply, expect_failure: bool) -> Option<Failure> {
    use FailureKind::*;
    let broken = |kind, label: &str, expected: &str, actual: String| {
        Some(Failure {
            label: format!("{} {label}", call.op),
            kind,
            expected: expected.to_owned(),
            actual,
        })
    };
    const AN_ANSWER: &str = "One JSON document on stdout, or a clear error";

    let code = match reply.ending {
        Ending::Exited(code) => code,
        Ending::Signalled(signal) => {
            return broken(
                Crash,
                "crashes the CLI",
                AN_ANSWER,
                format!("Killed by signal {signal}"),
            );
        }
        Ending::Deadline => {
            let actual = format!(
                "No answer within {}",
                humantime::format_duration(call.deadline)
            );
            return broken(UnexplainedTimeout, "does not return", AN_ANSWER, actual);
        }
        Ending::TooLarge => return None,
    };
    if reply.json.is_none() && shows_crash(call, reply) {
        return broken(
            Crash,
            STACK_TRACE,
            AN_ANSWER,
            "A stack trace or crash dump".into(),
        );
    }
    match (&reply.error, &reply.json) {
        (Some(error), _) if error.tag.as_deref() == Some("ValidationOutputError") => broken(
            MalformedReply,
            "gets a reply that breaks the CLI's schema",
            "A well-formed reply",
            error.to_string(),
        ),
        (Some(error), _) if is_unreadable_download(reply) => broken(
            CorruptData,
            "gives an archive that cannot be unpacked",
            "A valid archive",
            error.to_string(),
        ),
        (Some(error), _) if !expect_failure => match server_error(reply) {
            Some(status) => broken(
                Crash,
                &format!("answers {status} to a valid call"),
                "Success",
                error.to_string(),
            ),
            None => broken(
                Unresponsive,
                "refuses a valid call",
                "Success",
                error.to_string(),
            ),
        },
        (Some(error), _) if code == 0 => broken(
            WrongExitCode,
            "fails but exits 0",
            "A non-zero exit status",
            format!("Exit 0 with {error}"),
        ),
        (Some(_), _) => None,
        (None, None) if !reply.stdout.trim().is_empty() => broken(
            MalformedReply,
            "prints something other than JSON",
            AN_ANSWER,
            "Output that is not one JSON document".into(),
        ),
        (None, None) if code == 0 => broken(
            SilentFailure,
            "exits 0 and prints nothing",
            AN_ANSWER,
            "Exit 0, no output".into(),
        ),
        (None, None) => broken(
            VagueError,
            "fails without a message",
            AN_ANSWER,
            format!("Exit {code}, no output"),
        ),
        (None, Some(_)) if code != 0 && !call.op.spec().runs_command => broken(
            WrongExitCode,
            "succeeds but exits non-zero",
            "Exit 0",
            format!("Exit {code}"),
        ),
        (None, Some(_)) => None,
    }
}

/// A call that may be refused is still never rightly answered with a 5xx.
pub fn wrong_refusal(call: &Call, reply: &Reply) -> Option<Failure> {
    server_error(reply)?;
    let failure = broken_rule(call, reply, false)?;
    Some(Failure {
        expected: "Success, or a 4xx that says why not".to_owned(),
        ..failure
    })
}

/// Whether it is the kind of refusal that a sandbox gives once it has ended.
pub fn may_be_gone(reply: &Reply) -> bool {
    static GONE: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            "(?i)terminat|deleted|destroyed|\\bended|gone|no longer|not (running|active|exist)";
        Regex::new(words).expect("the pattern is valid")
    });
    let says_so = |it: &ReplyError| it.says_not_found() || GONE.is_match(&it.message);
    reply.trouble.is_none()
        && server_error(reply).is_none()
        && reply.error.as_ref().is_some_and(says_so)
}

pub fn lost_sandbox(call: &Call, reply: &Reply) -> Failure {
    Failure {
        label: format!("{} finds its sandbox gone", call.op),
        kind: FailureKind::InconsistentState,
        expected: "A sandbox lasts until it is deleted".to_owned(),
        actual: (reply.error.as_ref()).map_or_else(String::new, ToString::to_string),
    }
}

/// The rule that an exec on a deleted sandbox breaks, if it gives no clear error.
pub fn broken_probe(call: &Call, reply: &Reply) -> Option<Failure> {
    let failure = |kind, label: &str, actual| {
        let expected = "A clear error that says the sandbox is gone".to_owned();
        Some(Failure {
            label: format!("exec on a deleted sandbox {label}"),
            kind,
            expected,
            actual,
        })
    };
    broken_rule(call, reply, true).or_else(|| match &reply.error {
        None => failure(
            FailureKind::InconsistentState,
            "succeeds",
            "The command was accepted".into(),
        ),
        Some(error) if is_vague(&error.message) => failure(
            FailureKind::VagueError,
            "gives a vague error",
            error.to_string(),
        ),
        Some(_) => wrong_refusal(call, reply),
    })
}

/// What could be better about a reply that breaks no rule.
pub fn suggestions(call: &Call, reply: &Reply, slow: Duration) -> Vec<Suggestion> {
    static WARNING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^.{0,12}(\bWARN|[Ww]arning|[Dd]eprecated|⚠).*").expect("valid")
    });
    let op = call.op;
    let mut all = Vec::new();
    let mut suggest = |label: String, current: String, better: &str| {
        all.push(Suggestion {
            label,
            current,
            better: better.to_owned(),
        })
    };

    if reply.was_cut_short {
        let current = "It gave the output half a second after the command's end, and printed what it had, with no flag";
        suggest(
            "the CLI's `exec` should not cut off output that comes late".into(),
            current.into(),
            "Read the streams to their ends, or set `outputTruncated`",
        );
    }
    if reply.duration > slow && !op.spec().runs_command && reply.retries.is_empty() {
        let current = format!("It took {:.1} s", reply.duration.as_secs_f64());
        suggest(
            format!("{op} should be faster"),
            current,
            "Answer a simple command within seconds",
        );
    }
    if let (None, Some(warning)) = (&reply.error, WARNING.find(&reply.stderr)) {
        let current = format!("It succeeded and printed: {}", warning.as_str());
        suggest(
            "a call that succeeds should not warn".into(),
            current,
            "Keep stderr empty on success",
        );
    }
    if let Some(error) = reply
        .error
        .as_ref()
        .filter(|error| error.tag.as_deref() == Some("APIErrorResponse"))
        && error.session_id.is_none()
    {
        let better =
            "Send the x-session-id header with every error, so that support can find the request";
        suggest(
            "errors should carry a session id".into(),
            format!("{op} failed without one: {error}"),
            better,
        );
    }
    all
}

/// This error is the host's own: the CLI reports a success, so a script cannot see it.
pub fn is_unreadable_download(reply: &Reply) -> bool {
    let code = reply.error.as_ref().and_then(|error| error.code.as_deref());
    code == Some("UNREADABLE_DOWNLOAD")
}

/// The status, if the service answered with a 5xx.
pub fn server_error(reply: &Reply) -> Option<u16> {
    reply
        .http_status()
        .filter(|status| *status >= 500 && reply.trouble.is_none())
}

/// The error's words, if they are a stack trace or say nothing. A bare 5xx is left out, since any bug can give one.
pub fn bad_wording(call: &Call, reply: &Reply) -> Option<String> {
    let message = &reply.error.as_ref()?.reason();
    let is_bad = shows_crash(call, reply) || (is_vague(message) && server_error(reply).is_none());
    is_bad.then(|| message.replace(char::is_numeric, ""))
}

/// Whether it objects to how an error is worded, and not to there being one.
pub fn is_about_wording(failure: &Failure) -> bool {
    failure.kind == FailureKind::VagueError || failure.label.ends_with(STACK_TRACE)
}

/// An error may quote the call's own values, and those must not pass for a crash.
fn shows_crash(call: &Call, reply: &Reply) -> bool {
    let message = reply.error.as_ref().map_or("", |error| &error.message);
    let quoted = |sign: &str| {
        call.values
            .iter()
            .any(|(_, value)| value.contains(sign.trim()))
    };
    [message, &reply.stderr]
        .iter()
        .any(|text| CRASH.find_iter(text).any(|sign| !quoted(sign.as_str())))
}

/// Whether an error is made only of words that say nothing.
pub fn is_vague(message: &str) -> bool {
    let mut words = message
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.all(|word| {
        EMPTY_WORDS
            .split_whitespace()
            .any(|empty| empty.eq_ignore_ascii_case(word))
    })
}

#[cfg(test)]
mod tests {
    use agentuity::command::{Op, ReplyError};
    use serde_json::json;

    use super::*;
    use crate::finding::Priority;

    fn exit(code: i32) -> Reply {
        Reply::silent(Ending::Exited(code))
    }

    fn success() -> Reply {
        Reply {
            json: Some(json!({})),
            ..exit(0)
        }
    }

    fn error(status: u16, message: &str) -> Reply {
        Reply {
            error: Some(ReplyError {
                message: message.into(),
                status: Some(status),
                ..Default::default()
            }),
            ..exit(1)
        }
    }

    fn call(op: Op) -> Call {
        Call::new(op, "org", "usc")
    }

    #[test]
    fn each_rule_has_its_label_and_priority() {
        let cases = [
            (
                Reply {
                    ending: Ending::Deadline,
                    ..exit(0)
                },
                "get does not return",
                Priority::Low,
            ),
            (
                Reply {
                    ending: Ending::Signalled(11),
                    ..exit(0)
                },
                "get crashes the CLI",
                Priority::High,
            ),
            (
                error(400, "boom\n    at f (/cli/a.ts:1:2)"),
                "get prints a stack trace",
                Priority::High,
            ),
            (
                error(502, "boom"),
                "get answers 502 to a valid call",
                Priority::High,
            ),
            (
                error(404, "no such sandbox"),
                "get refuses a valid call",
                Priority::Medium,
            ),
            (exit(0), "get exits 0 and prints nothing", Priority::Medium),
            (exit(1), "get fails without a message", Priority::Low),
            (
                Reply {
                    stdout: "{\"cut".into(),
                    ..exit(0)
                },
                "get prints something other than JSON",
                Priority::Medium,
            ),
            (
                Reply {
                    ending: Ending::Exited(1),
                    ..success()
                },
                "get succeeds but exits non-zero",
                Priority::Medium,
            ),
        ];
        for (reply, label, priority) in cases {
            let failure = broken_rule(&call(Op::Get), &reply, false).unwrap();
            assert_eq!(
                (failure.label.as_str(), failure.kind.into()),
                (label, priority)
            );
        }
    }

    #[test]
    fn an_expected_error_is_the_actions_to_judge_unless_it_crashes_or_exits_0() {
        let judged =
            |reply: &Reply| broken_rule(&call(Op::FsLs), reply, true).map(|failure| failure.kind);
        assert_eq!(judged(&error(500, "no such folder")), None);
        assert_eq!(
            judged(&error(500, "panic: nil map\ngoroutine 7 [running]:")),
            Some(FailureKind::Crash)
        );
        assert_eq!(
            judged(&Reply {
                ending: Ending::Exited(0),
                ..error(404, "gone")
            }),
            Some(FailureKind::WrongExitCode)
        );
    }

    #[test]
    fn what_the_action_supplied_or_its_command_printed_is_no_crash() {
        let listing = call(Op::FsLs).with("path", "/Segmentation fault");
        assert_eq!(
            broken_rule(&listing, &error(404, "/Segmentation fault not found"), true),
            None
        );
        let exec = Reply {
            ending: Ending::Exited(139),
            stderr: "Segmentation fault".into(),
            ..success()
        };
        assert_eq!(broken_rule(&call(Op::Exec), &exec, false), None);
    }

    #[test]
    fn the_probe_wants_an_error_that_says_something() {
        let judged =
            |reply: &Reply| broken_probe(&call(Op::Exec), reply).map(|failure| failure.kind);
        assert_eq!(judged(&error(404, "Sandbox sbx_1 not found")), None);
        assert_eq!(
            judged(&error(404, "404 Not Found")),
            Some(FailureKind::VagueError)
        );
        assert_eq!(
            judged(&error(500, "Internal Server Error")),
            Some(FailureKind::VagueError)
        );
        assert_eq!(judged(&success()), Some(FailureKind::InconsistentState));
    }

    #[test]
    fn slow_warning_and_unclear_replies_are_enhancements() {
        let labels = |op, reply: Reply| -> Vec<String> {
            suggestions(&call(op), &reply, Duration::from_secs(30))
                .into_iter()
                .map(|it| it.label)
                .collect()
        };
        let slow = || Reply {
            duration: Duration::from_secs(31),
            ..success()
        };
        assert_eq!(labels(Op::Get, slow()), ["get should be faster"]);
        assert!(labels(Op::Exec, slow()).is_empty());
        assert_eq!(
            labels(
                Op::Get,
                Reply {
                    stderr: "[WARN] old".into(),
                    ..success()
                }
            ),
            ["a call that succeeds should not warn"]
        );
    }
}
