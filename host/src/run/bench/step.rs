//! Runs one action in a sandbox, and works out what its failure says about the service.

use std::time::{Duration, Instant};

use super::{Bench, Sandbox};
use crate::cleanup::{Presence, look};
use crate::command::{Grant, Op, Resource, Trouble};
use crate::draw::{Source, Tape};
use crate::judge;
use crate::plugin::Action;
use crate::policy::{Scope, Terms};
use crate::record::CommandRecord;
use crate::run::fault::Fault;
use crate::run::port::{Log, StepPort};
use crate::step::{Context, Failure, Suggestion, Verdict};

const HOME: &str = "/home/agentuity";

/// All that one step showed.
pub struct Observed {
    pub ended: Ended,
    pub duration: Duration,
    pub commands: Vec<CommandRecord>,
    /// Each with the scope of its fingerprint.
    pub suggestions: Vec<(String, Suggestion)>,
    pub notes: Vec<String>,
    pub assertions: u32,
    pub log: String,
    pub tape: Tape,
}

pub enum Ended {
    Pass,
    Skip(String),
    Fail(Box<Fault>),
    /// It failed, and its sandbox is gone: the service's doing, or someone else's.
    Vanished(Box<Fault>),
    PluginError(String),
    EnvironmentError(String, Option<Trouble>),
}

impl Bench {
    /// `round` keeps the folders and names of repeated attempts in one sandbox apart.
    /// Whatever the action creates is deleted before this returns.
    pub async fn step(
        &self,
        sandbox: &Sandbox,
        action: &Action,
        source: Source,
        round: u32,
        live_run: Option<u64>,
    ) -> Observed {
        let start = Instant::now();
        let name_stem = self.job.fresh_name();
        let port = StepPort::new(
            self.clone(),
            self.scope(sandbox, action, &name_stem),
            live_run,
        );
        let context = self.context(sandbox, action, round).await;
        let outcome = self
            .job
            .catalog
            .run(action, context, source, port.clone())
            .await;
        let duration = start.elapsed();

        let log = port.take_log();
        let plugin = if action.origin.bundled {
            ""
        } else {
            &action.origin.name
        };
        let ended = match outcome.verdict {
            Verdict::Pass => Ended::Pass,
            Verdict::Skip(reason) => Ended::Skip(reason),
            Verdict::PluginError(reason) => Ended::PluginError(reason),
            Verdict::EnvironmentError(reason) => Ended::EnvironmentError(reason, log.trouble),
            // A call that was never waited for may have met a rate limit or a lost login.
            Verdict::Fail(failure) if log.trouble.is_some() => {
                Ended::EnvironmentError(failure.actual, log.trouble)
            }
            Verdict::Fail(failure) => self.examine(sandbox, plugin, failure, &log).await,
        };
        self.inventory
            .release(|name| {
                name.strip_prefix(&name_stem)
                    .is_some_and(|rest| rest.starts_with('-'))
            })
            .await;

        let by_host = log.suggestions.into_iter().map(|it| (String::new(), it));
        let by_plugin = outcome
            .suggestions
            .into_iter()
            .map(|it| (plugin.to_owned(), it));
        let trusted = matches!(ended, Ended::Pass | Ended::Skip(_) | Ended::Fail(_));
        Observed {
            suggestions: by_host.chain(by_plugin).filter(|_| trusted).collect(),
            ended,
            duration,
            commands: log.commands,
            notes: outcome.notes,
            assertions: outcome.assertions,
            log: outcome.log,
            tape: outcome.tape,
        }
    }

    async fn examine(&self, sandbox: &Sandbox, plugin: &str, failure: Failure, log: &Log) -> Ended {
        let scope = if log.rule_broken { "" } else { plugin };
        let fault = Fault::new(scope, failure, log.evidence.clone(), log.commands.clone());

        let target = log
            .evidence
            .as_ref()
            .and_then(|it| it.sandbox.as_ref())
            .filter(|id| !log.deleted.contains(*id));
        let target = target.filter(|id| {
            log.commands
                .iter()
                .any(|it| it.made.as_ref().is_some_and(|(_, made)| made == *id))
        });
        for id in target.into_iter().chain([&sandbox.id]) {
            if look(&self.service, Resource::Sandbox, id).await == Presence::Gone {
                return Ended::Vanished(Box::new(fault));
            }
        }
        Ended::Fail(Box::new(match fault.server_error() {
            Some(status) if self.is_outage(sandbox, status).await => {
                fault.into_outage(status, &self.spec.region)
            }
            _ => fault,
        }))
    }

    /// Whether simple calls to different parts of the service fail too. The calls are the same
    /// whatever failed first, so that every action that meets one outage reaches one answer.
    async fn is_outage(&self, sandbox: &Sandbox, status: u16) -> bool {
        let calls = [
            self.check(Op::Exec, &sandbox.id).with("argv", "true"),
            self.check(Op::FsLs, &sandbox.id).with("path", HOME),
            self.check(Op::CheckpointList, &sandbox.id),
        ];
        // The CLI retries a 502 or 503 for half a minute before it reports one.
        let calls = calls.map(|call| crate::command::Call {
            deadline: self.job.config.limits.command_time,
            ..call
        });
        let replies =
            futures::future::join_all(calls.iter().map(|call| self.service.send(call))).await;
        replies
            .iter()
            .filter(|reply| judge::server_error(reply) == Some(status))
            .count()
            >= 2
    }

    fn scope(&self, sandbox: &Sandbox, action: &Action, name_stem: &str) -> Scope {
        Scope::new(Terms {
            sandbox_id: sandbox.id.clone(),
            org: self.service.org().to_owned(),
            region: self.spec.region.clone(),
            runtimes: self.job.runtimes(),
            grants: action.grants(),
            limits: self.job.config.limits.clone(),
            name_stem: name_stem.to_owned(),
        })
    }

    async fn context(&self, sandbox: &Sandbox, action: &Action, round: u32) -> Context {
        let cli_version = self.service.cli_version().map(ToString::to_string);
        // Ids may differ in nothing but `-` and `_`, and variable names allow only the latter.
        let id = action.id.to_ascii_lowercase().replace('-', "__");
        let prefix = format!("fuzz_{id}_{round}_");
        Context {
            sandbox_id: sandbox.id.clone(),
            sandbox_name: sandbox.name.clone(),
            region: self.spec.region.clone(),
            runtime: self.spec.runtime.clone(),
            runtimes: self.job.runtimes(),
            folder: format!("{HOME}/{}", prefix.trim_end_matches('_')),
            prefix,
            driver: if cli_version.is_some() { "cli" } else { "api" }.to_owned(),
            cli_version,
            local: self.job.header.local.is_some(),
            fetch_url: if action.grants().contains(&Grant::Network) {
                self.job.fetch_url().await
            } else {
                None
            },
        }
    }
}
