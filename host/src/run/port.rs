//! The host's side of a running action: each command is vetted, sent, kept and judged here.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::bench::Bench;
use super::fault::Exchange;
use crate::command::{Call, Ending, Op, Reply, Resource, Trouble};
use crate::judge;
use crate::policy::Scope;
use crate::record::{CommandRecord, Event};
use crate::service::CallError;
use crate::step::{Answer, Port, Request, Suggestion, Verdict};

pub struct StepPort {
    bench: Bench,
    /// The run that records each command as it ends, if one does.
    live_run: Option<u64>,
    start: Instant,
    scope: Mutex<Scope>,
    log: Mutex<Log>,
}

/// What the host saw of a step.
#[derive(Default)]
pub struct Log {
    pub commands: Vec<CommandRecord>,
    /// The first call that broke a host rule, or else the last call.
    pub evidence: Option<Exchange>,
    pub rule_broken: bool,
    pub suggestions: Vec<Suggestion>,
    pub trouble: Option<Trouble>,
    /// The sandboxes that the step deleted itself.
    pub deleted: BTreeSet<String>,
}

impl StepPort {
    pub fn new(bench: Bench, scope: Scope, live_run: Option<u64>) -> Arc<Self> {
        Arc::new(StepPort {
            bench,
            live_run,
            start: Instant::now(),
            scope: Mutex::new(scope),
            log: Mutex::default(),
        })
    }

    pub fn take_log(&self) -> Log {
        let mut log = std::mem::take(&mut *self.log.lock());
        log.commands.sort_by_key(|command| command.start_ms);
        log
    }

    async fn send(&self, call: &Call) -> Result<Reply, Verdict> {
        let Bench {
            job,
            service,
            inventory,
            ..
        } = &self.bench;
        if let Some(reason) = service
            .cli_version()
            .and_then(|version| call.unsupported_in(version))
        {
            return Err(Verdict::Skip(reason.to_string()));
        }
        let room = match call.op.spec().creates {
            None => return Ok(service.send(call).await),
            Some(Resource::Snapshot) => None,
            Some(Resource::Sandbox) if !self.bench.spend_on_extra() => {
                return Err(Verdict::Skip(
                    "the run has spent its share of sandboxes".into(),
                ));
            }
            // Waiting for room while holding a sandbox could deadlock the runs of a campaign.
            Some(Resource::Sandbox) => match job.room.clone().try_acquire_owned() {
                Ok(room) => Some(room),
                Err(_) => {
                    return Err(Verdict::Skip(
                        "the cap on live sandboxes leaves no room for another".into(),
                    ));
                }
            },
        };
        inventory
            .create(service, call.clone(), room)
            .await
            .map_err(Verdict::EnvironmentError)
    }

    /// Keeps the exchange, and gives the verdict if it ends the step.
    fn review(
        &self,
        call: &Call,
        reply: &Reply,
        start_ms: u64,
        expect_failure: bool,
    ) -> Option<Verdict> {
        let job = &self.bench.job;
        let exchange = Exchange::new(&self.bench.service, call, reply, start_ms);
        if let Some(run) = self.live_run {
            job.recorder.emit(Event::Command {
                run,
                command: exchange.record.clone(),
            });
        }
        let verdict = match (reply.trouble, reply.ending) {
            (Some(Trouble::Quota), _) if call.op.spec().creates.is_some() => {
                Some(Verdict::Skip(CallError::new(call, reply).message))
            }
            (Some(_), _) => Some(Verdict::EnvironmentError(
                CallError::new(call, reply).message,
            )),
            (_, Ending::TooLarge) => Some(Verdict::PluginError(format!(
                "`{}` passed the limit on output or file size (output_bytes, file_bytes)",
                call.op
            ))),
            (_, Ending::Signalled(signal)) if !judge::CRASH_SIGNALS.contains(&signal) => Some(
                Verdict::EnvironmentError(CallError::new(call, reply).message),
            ),
            _ => judge::broken_rule(call, reply, expect_failure).map(Verdict::Fail),
        };

        let mut log = self.log.lock();
        log.commands.push(exchange.record.clone());
        log.trouble = log.trouble.or(reply.trouble);
        if call.op == Op::Delete {
            log.deleted.extend(exchange.sandbox.clone());
        }
        if !log.rule_broken {
            log.evidence = Some(exchange);
            log.rule_broken = matches!(verdict, Some(Verdict::Fail(_)));
        }
        if verdict.is_none() {
            for suggestion in judge::suggestions(call, reply, job.config.slow_call) {
                if !log
                    .suggestions
                    .iter()
                    .any(|made| made.label == suggestion.label)
                {
                    log.suggestions.push(suggestion);
                }
            }
        }
        verdict
    }
}

#[async_trait]
impl Port for StepPort {
    async fn call(self: Arc<Self>, request: Request) -> Result<Answer, Verdict> {
        let expect_failure = request.expect_failure || request.invalid.is_some();
        let call = self
            .scope
            .lock()
            .admit(request)
            .map_err(|denied| Verdict::PluginError(denied.to_string()))?;
        let start_ms = self.start.elapsed().as_millis() as u64;
        let reply = self.send(&call).await?;
        self.scope.lock().observe(&call, &reply);
        match self.review(&call, &reply, start_ms, expect_failure) {
            Some(verdict) => Err(verdict),
            None => Ok(Answer {
                created_name: call
                    .op
                    .spec()
                    .creates
                    .and(call.get("name").map(str::to_owned)),
                reply,
            }),
        }
    }
}
