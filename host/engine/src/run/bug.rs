//! A failure together with the evidence for it.

use agentuity::Client;
use agentuity::command::{Call, Reply};

use super::cause;
use super::exchange::Exchange;
use crate::finding::{Causes, Fingerprint, outage_label};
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
    pub causes: Causes,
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
        Bug {
            fingerprint,
            failure,
            causes: Causes::default(),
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
        let mut bug = Bug::new("", failure, Some(exchange.clone()), commands);
        bug.add_cause_of(&exchange);
        bug
    }

    /// Its first wrong reply says what it is, without any shrinking.
    pub fn add_cause_of(&mut self, wrong: &Exchange) {
        let wording =
            (wrong.bad_wording.as_ref()).filter(|_| judge::is_about_wording(&self.failure));
        // An action may have expected a 4xx, and failed for something else.
        let is_wrong = self.broke_host_rule || wrong.server_error.is_some();
        let failed = wrong.failed_as.as_ref().filter(|_| is_wrong);
        self.causes.own.extend(wording.or(failed).cloned());
    }

    /// Adds the causes that come from a plugin's own assertion. `explained_by` has labels.
    pub fn add_assertion(&mut self, plugin: &str, error: &str, explained_by: &[String]) {
        let own = cause::of_assertion(plugin, &self.failure.label, error);
        self.causes.own.push(own);
        let others = explained_by
            .iter()
            .map(|label| cause::of_assertion(plugin, label, ""));
        self.causes.explained_by.extend(others);
    }

    pub fn server_error(&self) -> Option<u16> {
        self.evidence.as_ref()?.server_error
    }

    /// Makes it the one finding of an outage, whichever action or command met that.
    #[must_use]
    pub fn into_outage(mut self, status: u16, region: &str) -> Self {
        self.failure.label = outage_label(status, region);
        self.failure.kind = FailureKind::Crash;
        self.fingerprint = Fingerprint::new("", &self.failure.label, "", "");
        (self.outage, self.causes) = (Some(status), Causes::default());
        self
    }
}
