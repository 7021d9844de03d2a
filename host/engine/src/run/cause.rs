//! What the findings of one bug have in common, whichever check met it. Each is a hash for [`Causes`].
//!
//! Only assertions give a cause to a third party's finding, and that holds its plugin's name. So no
//! plugin can put its findings into another's task.
//!
//! [`Causes`]: crate::finding::Causes

use agentuity::command::{Call, Ending, Op, Reply};
use itertools::Itertools;

use super::script::{Sent, Transcript, Verdict};
use crate::finding::{Fingerprint, mask};
use crate::judge;

fn hash(kind: &str, what: &str, words: &str) -> Fingerprint {
    Fingerprint::new("cause", kind, what, words)
}

/// One assertion, whichever command came last before it. `error` is that command's, masked.
pub fn of_assertion(plugin: &str, label: &str, error: &str) -> Fingerprint {
    hash(&format!("assertion of {plugin}"), label, error)
}

/// One stack trace, or one 4xx that says nothing, whichever command gave it.
pub fn of_wording(call: &Call, reply: &Reply) -> Option<Fingerprint> {
    Some(hash("wording", "", &judge::bad_wording(call, reply)?))
}

/// An error that says something is the same from any command. One that says nothing, or no answer at
/// all, is told apart by its command, since any bug can give one.
pub fn of_failed_call(call: &Call, reply: &Reply) -> Option<Fingerprint> {
    let command = call.op.to_string();
    if reply.ending == Ending::Deadline {
        return Some(hash("no answer", &command, ""));
    }
    let (status, error) = (reply.http_status()?, reply.error.as_ref()?);
    let reason = error.reason();
    let words = match status {
        // What was tried, and on which path, comes before why it failed.
        ..500 => reason.rsplit(": ").next()?,
        // The CLI's own words tell which of the command's requests it was.
        500.. => &error.message,
    };
    let words = mask(words, call.values.iter().map(|(_, value)| value.as_str()));
    let command = if judge::is_vague(&words) {
        &command
    } else {
        ""
    };
    Some(hash(&status.to_string(), command, &words))
}

/// A 5xx to the first call after `change`, which is gone when the call is sent again.
pub fn of_not_being_ready(status: u16, change: Op) -> Fingerprint {
    hash("not ready", &change.to_string(), &status.to_string())
}

/// Two minimal cases that make the same kinds of call, and whose last reply is wrong in the same way.
pub fn of_case(transcript: &Transcript, verdict: &Verdict, error: &str) -> Fingerprint {
    let kind = |sent: &Sent| {
        let names = (sent.call.values.iter().map(|(name, _)| *name))
            .filter(|name| !["format", "checkpoint"].contains(name));
        let tool = sent.call.get("argv").filter(|_| sent.only_reads);
        let (names, tool) = (names.sorted().dedup().join(" "), tool.unwrap_or_default());
        format!("{} {names} {tool}", sent.call.op)
    };
    let last = transcript.calls.len() - 1;
    let mut calls = (transcript.calls.iter().enumerate())
        .filter(|(index, it)| *index == last || it.acts())
        .map(|(_, it)| kind(it))
        .dedup();
    let reading = &verdict.reading;
    let length = reading.wrong.len().cmp(&reading.right[0].len());
    hash(
        &format!("{} {length:?}", reading.name()),
        &calls.join(","),
        error,
    )
}

#[cfg(test)]
mod tests {
    use agentuity::command::ReplyError;

    use super::*;

    fn of(op: Op, status: u16, message: &str) -> Fingerprint {
        let error = ReplyError {
            message: message.to_owned(),
            status: Some(status),
            ..ReplyError::default()
        };
        let reply = Reply {
            error: Some(error),
            ..Reply::silent(Ending::Exited(1))
        };
        of_failed_call(&Call::new(op, "org", "usc"), &reply).unwrap()
    }

    #[test]
    fn an_error_is_one_cause_across_commands_only_if_it_says_something() {
        let is_one =
            |status, message| of(Op::Create, status, message) == of(Op::Run, status, message);
        assert!(is_one(404, "snapshot snp_1 not found"));
        assert!(is_one(500, "the volume is full"));
        assert!(!is_one(500, "internal server error"));
        assert!(!is_one(404, "not found"));
    }

    #[test]
    fn a_refusal_is_known_by_its_reason() {
        let listing = of(Op::FsLs, 404, "cannot list /a b: No such file");
        let wrapped = r#"Failed to read "/c": 404 {"message":"cannot read /c: No such file"}"#;
        assert_eq!(listing, of(Op::FsCpOut, 404, wrapped));
        assert_ne!(
            listing,
            of(Op::FsLs, 404, "cannot list /a b: Permission denied")
        );
    }
}
