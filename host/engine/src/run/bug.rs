//! A failure together with the evidence for it.

use agentuity::Client;
use agentuity::command::{Call, Reply};

use super::exchange::Exchange;
use crate::finding::Fingerprint;
use crate::judge;
use crate::record::CommandRecord;
use crate::step::{Failure, FailureKind};

#[derive(Clone, Debug)]
pub struct Bug {
    pub fingerprint: Fingerprint,
    pub failure: Failure,
    /// The call that shows it, if any was made.
    pub evidence: Option<Exchange>,
    pub commands: Vec<CommandRecord>,
    /// Whether a call failed outright, so that the action never got to judge its reply.
    pub broke_host_rule: bool,
    /// The status, if the service answers every command with it.
    pub outage: Option<u16>,
    /// Set if its first wrong reply is a 5xx or a badly worded error, which says what the bug is without any shrinking.
    pub cause: Option<Fingerprint>,
}

impl Bug {
    /// `scope` is the plugin whose assertion failed, and empty for the host and bundled actions.
    pub fn new(
        scope: &str,
        failure: Failure,
        evidence: Option<Exchange>,
        commands: Vec<CommandRecord>,
    ) -> Self {
        let (command, error) = evidence
            .as_ref()
            .map_or(("", ""), |it| (&it.record.name, &it.masked_error));
        let fingerprint = Fingerprint::new(scope, &failure.label, command, error);
        let cause = evidence.as_ref().and_then(|it| {
            let wording = it.bad_wording.clone();
            wording
                .filter(|_| judge::is_about_wording(&failure))
                .or_else(|| it.cause())
        });
        Bug {
            fingerprint,
            failure,
            cause,
            evidence,
            commands,
            broke_host_rule: false,
            outage: None,
        }
    }

    /// A host rule that one call broke, outside any step.
    pub fn of_call(client: &Client, failure: Failure, call: &Call, reply: &Reply) -> Self {
        let exchange = Exchange::new(client, call, reply, 0);
        let commands = vec![exchange.record.clone()];
        Bug::new("", failure, Some(exchange), commands)
    }

    pub fn server_error(&self) -> Option<u16> {
        self.evidence.as_ref()?.server_error
    }

    /// Makes it the one finding of an outage, whichever action or command met that.
    #[must_use]
    pub fn into_outage(mut self, status: u16, region: &str) -> Self {
        self.failure.label = format!("the service answers {status} to many commands in {region}");
        self.failure.kind = FailureKind::Crash;
        self.fingerprint = Fingerprint::new("", &self.failure.label, "", "");
        (self.outage, self.cause) = (Some(status), None);
        self
    }
}
