//! Says in one line why a call gave no answer, and what to do about it.

use text::secrets::excerpt;

use crate::command::{Call, Ending, Reply, Trouble};

/// A call that gave no usable answer. Its text names the cause, and the remedy where there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub message: String,
    pub trouble: Option<Trouble>,
}

impl CallError {
    /// For a failure that the login, the network and this machine had no part in.
    pub fn other(message: impl Into<String>) -> Self {
        CallError {
            message: message.into(),
            trouble: None,
        }
    }

    pub fn new(call: &Call, reply: &Reply) -> Self {
        let said = match (&reply.error, reply.ending) {
            (_, Ending::Deadline) => format!(
                "no answer within {}",
                humantime::format_duration(call.deadline)
            ),
            (_, Ending::TooLarge) => "its output passed the limit".to_owned(),
            (_, Ending::Signalled(signal)) => format!("the CLI was killed by signal {signal}"),
            (Some(error), _) => text::line(&excerpt(&error.to_string(), 300)),
            (None, Ending::Exited(code)) => format!("exit {code} with no usable output"),
        };
        let (cause, remedy) = match reply.trouble {
            None => return CallError::other(format!("`{}` failed: {said}", call.op)),
            Some(Trouble::Login) => (
                format!("there is no valid login for {}", call.org),
                "run `agentuity auth login` or set AGENTUITY_API_KEY, and check --test-org and --file-org",
            ),
            Some(Trouble::Unreachable) => (
                "the service is unreachable".into(),
                "check the network and the AGENTUITY_*_URL variables",
            ),
            Some(Trouble::CutOff) => (
                format!("the connection broke during `{}`", call.op),
                "check the network, and any proxy in between",
            ),
            Some(Trouble::SdkCrashed) => (
                format!("the SDK crashed during `{}`", call.op),
                "try another version with --sdk, or use --driver api",
            ),
            Some(Trouble::RateLimit) => (
                "the service's rate limit was reached".into(),
                "try again later, or with fewer --jobs",
            ),
            Some(Trouble::Quota) => (
                format!("{} has reached its quota", call.org),
                "run `fuzz-host cleanup`, or raise the quota",
            ),
            Some(Trouble::UnknownRegion) => (
                format!("there is no region `{}`", call.region),
                "choose another with --region",
            ),
            Some(Trouble::Unsupported) => (
                format!(
                    "this CLI does not take `{}` as fuzz-host spells it",
                    call.op
                ),
                "it may have renamed a command; run `fuzz-host doctor`, and use a supported version",
            ),
            Some(Trouble::OutOfTime) => {
                return CallError {
                    message: format!("the deadline came before `{}` was answered", call.op),
                    trouble: reply.trouble,
                };
            }
            Some(Trouble::Machine) => (
                format!("this machine could not run `{}`", call.op),
                "check its disk space and the CLI",
            ),
        };
        CallError {
            message: format!("{cause} ({said}); {remedy}"),
            trouble: reply.trouble,
        }
    }
}
