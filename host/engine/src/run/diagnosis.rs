//! Asks a sandbox a few plain questions after a call has failed in it, to tell what the bug is.

use std::time::Duration;

use agentuity::command::{Call, Op};

use super::bug::Bug;
use super::cause;
use super::exchange::Exchange;
use super::sandboxes::Sandboxes;
use super::step::HOME;
use crate::judge;

const BUSY: u16 = 409;

/// How long a sandbox that was not ready is given.
const SETTLING: Duration = Duration::from_secs(1);

pub struct Diagnosis<'a> {
    pub sandboxes: &'a Sandboxes,
    /// The id of the step's own sandbox.
    pub sandbox: &'a str,
    /// Either driver retries a 502 or 503 for half a minute before it reports one.
    pub command_time: Duration,
}

impl Diagnosis<'_> {
    fn plain_call(&self, op: Op, sandbox: &str) -> Call {
        let call = self.sandboxes.quick_call(op, sandbox);
        let call = match op {
            Op::Exec => call.with("argv", "true"),
            Op::FsLs => call.with("path", HOME),
            _ => call,
        };
        call.within(self.command_time)
    }

    /// Sends simple calls to different parts of the service. If several fail too, it is an outage.
    /// If the one with the bug's own command does, that is the bug, whatever the action made of it.
    /// The calls are the same whatever failed first, so that every action reaches one answer.
    pub async fn simplest_server_error(&self, mut bug: Bug, status: u16) -> Bug {
        let calls =
            [Op::Exec, Op::FsLs, Op::CheckpointList].map(|op| self.plain_call(op, self.sandbox));
        let sent = calls.iter().map(|call| self.sandboxes.fastest.send(call));
        let replies = futures::future::join_all(sent).await;
        let failing: Vec<_> = calls
            .iter()
            .zip(&replies)
            .filter(|(_, reply)| judge::server_error(reply) == Some(status))
            .collect();
        if failing.len() >= 2 {
            return bug.into_outage(status, &self.sandboxes.spec.region);
        }
        if let ([(call, reply)], Some(evidence)) = (&failing[..], &bug.evidence)
            && evidence.op == call.op
            && let Some(failure) = judge::broken_rule(call, reply, false)
        {
            bug = Bug {
                broke_host_rule: true,
                ..Bug::new("", failure, bug.evidence, bug.commands)
            };
        }
        bug
    }

    /// Adds the causes that `wrong`, the bug's first wrong reply, and a call or two more can show.
    pub async fn add_causes(&self, bug: &mut Bug, wrong: &Exchange) {
        let client = &self.sandboxes.fastest;
        bug.add_cause_of(wrong);
        if let (Some((call, change)), Some(status)) = (&wrong.came_early, wrong.server_error)
            && call.op.spec().creates.is_none()
        {
            tokio::time::sleep(SETTLING).await;
            let again = client.send(call).await;
            if again.is_success() || again.says_not_found() {
                let not_ready = cause::of_not_being_ready(status, *change);
                bug.causes.own.push(not_ready);
            }
        }
        // These start a process, or wait for one, and so fail wherever no command can run.
        let needs_commands = matches!(wrong.op, Op::JobCreate | Op::FsCpIn)
            || (wrong.status == Some(BUSY) && wrong.op != Op::Exec);
        if let (Some(sandbox), true) = (&wrong.sandbox, needs_commands && bug.broke_host_rule) {
            let call = self.plain_call(Op::Exec, sandbox);
            let reply = client.send(&call).await;
            let of_exec = cause::of_failed_call(&call, &reply);
            let is_alike = reply.http_status() == wrong.status;
            bug.causes.explained_by.extend(of_exec.filter(|_| is_alike));
        }
    }
}
