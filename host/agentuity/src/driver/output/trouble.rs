//! Tells the environment's failures, which are never filed, from the service's and the CLI's.

use std::sync::LazyLock;

use regex::Regex;
use rustix::process::Signal;

use super::error::{STREAM_FAILURE, UNREPEATED};
use crate::command::{Call, Ending, Op, Reply, ReplyError, Trouble};

/// How the `api` driver starts the message for a reply that ends too soon.
pub(in crate::driver) const CUT_OFF: &str = "The reply was cut off";

/// How messages begin that the CLI or Bun wrote without any answer from the service.
const OWN_MESSAGES: [(Trouble, &[&str]); 5] = [
    (
        Trouble::Login,
        &["Authentication required", "You are not currently logged in"],
    ),
    (
        Trouble::UnknownRegion,
        &["Invalid region '", "No cloud regions available"],
    ),
    (
        Trouble::Unreachable,
        &[
            "ECONNREFUSED",
            "ENOTFOUND",
            "EAI_AGAIN",
            "ETIMEDOUT",
            "ENETUNREACH",
            "EHOSTUNREACH",
            "getaddrinfo",
            "Unable to connect",
            "Was there a typo in the url",
        ],
    ),
    (
        Trouble::CutOff,
        &[
            CUT_OFF,
            "ECONNRESET",
            "EPIPE",
            "The socket connection was closed",
        ],
    ),
    (
        Trouble::Machine,
        &[
            "ENOSPC",
            "EDQUOT",
            "EMFILE",
            "ENFILE",
            "ENOMEM",
            "EROFS",
            "database is locked",
            "database or disk is full",
            "attempt to write a readonly database",
            "unable to open database file",
            "Invalid config in ",
        ],
    ),
];

/// A process does not get these by crashing.
const SENT_BY_OTHERS: [Signal; 4] = [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP];

pub(super) fn classify(call: &Call, reply: &mut Reply) {
    reply.trouble = match (reply.ending, &mut reply.error) {
        (Ending::Signalled(number), _)
            if SENT_BY_OTHERS
                .iter()
                .any(|signal| signal.as_raw() == number) =>
        {
            Some(Trouble::Machine)
        }
        // What a shell exits with when it cannot start the program.
        (Ending::Exited(126 | 127), _) if reply.stdout.is_empty() => Some(Trouble::Machine),
        (_, Some(error)) if is_dropped_upload(error) => Some(Trouble::CutOff),
        (_, Some(error)) if is_made_up(error) => {
            error.status = None;
            Some(Trouble::Unreachable)
        }
        (_, Some(error)) => trouble(call, error),
        (_, None) => None,
    };
}

/// The CLI streams an archive, and so cannot send it again when a gateway drops it.
fn is_dropped_upload(error: &ReplyError) -> bool {
    matches!(error.status, Some(502 | 503))
        && error.session_id.is_none()
        && error.message.starts_with("Failed to upload archive")
}

/// The CLI reports a failed connection as an empty 503, or with the status 0. An answer from the
/// service has a session id, or at least words of its own.
fn is_made_up(error: &ReplyError) -> bool {
    let message = error.message.trim_end();
    let is_stock = message.starts_with("The API service is currently unavailable (HTTP 503)")
        || (error.tag.as_deref() == Some("SandboxResponseError") && message.ends_with(": 503"));
    error.session_id.is_none()
        && (error.status == Some(0) || (error.status == Some(503) && is_stock))
}

fn trouble(call: &Call, error: &ReplyError) -> Option<Trouble> {
    let begins = |starts: &[&str]| starts.iter().any(|start| error.message.starts_with(start));
    match error.status {
        // A stream is read without the login, so its refusal is a bug of the service.
        Some(401 | 403) if begins(&[STREAM_FAILURE]) => None,
        // The CLI repeats every other request that gets one of these, for half a minute.
        Some(502 | 503)
            if error.session_id.is_none()
                && (begins(&UNREPEATED) || error.tag.as_deref() == Some("ServiceException")) =>
        {
            Some(Trouble::CutOff)
        }
        Some(401) => Some(Trouble::Login),
        Some(403) if is_about_the_org(call.op) || is_about_the_key(call, error) => {
            Some(Trouble::Login)
        }
        Some(402) => Some(Trouble::Quota),
        // A proxy or a captive portal answered in place of the service.
        Some(407 | 511) => Some(Trouble::Unreachable),
        Some(429) => Some(Trouble::RateLimit),
        _ if error.tag.as_deref() == Some("UpgradeRequiredError") => Some(Trouble::Unsupported),
        Some(_) => None,
        None if !matches!(
            error.tag.as_deref(),
            None | Some("SQLiteError" | "TypeError" | "Error")
        ) =>
        {
            None
        }
        None => {
            let is_usage = matches!(
                error.code.as_deref(),
                Some("UNKNOWN_COMMAND" | "INVALID_OPTION" | "MISSING_ARGUMENT")
            ) || begins(&["unknown option '", "unknown command"]);
            if is_usage {
                return is_well_formed(call).then_some(Trouble::Unsupported);
            }
            OWN_MESSAGES
                .iter()
                .find(|(_, starts)| begins(starts))
                .map(|&(trouble, _)| trouble)
        }
    }
}

/// Where a command names a sandbox or the like, a 403 can be about that or a path within it.
fn is_about_the_org(op: Op) -> bool {
    !op.spec()
        .params
        .iter()
        .any(|param| param.required && param.kind.id_prefix().is_some())
}

/// A message may quote the call's own values, and those do not count.
fn is_about_the_key(call: &Call, error: &ReplyError) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let (key, state) = (
            "(api.?key|token|credentials?|account)",
            "(revoked|expired|invalid|disabled|suspended)",
        );
        Regex::new(&format!(
            r"(?i)\b{key}\b[a-z ]*\b{state}\b|\b{state} {key}\b"
        ))
        .expect("it is valid")
    });
    WORDS.is_match(&error.message) && !call.values.iter().any(|(_, value)| WORDS.is_match(value))
}

fn is_well_formed(call: &Call) -> bool {
    let mut params = call.op.spec().params.iter();
    call.invalid.is_none() && params.all(|param| !param.required || call.get(param.name).is_some())
}
