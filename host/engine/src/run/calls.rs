//! The host's side of a running action: each command is vetted, sent, kept and judged here.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentuity::client::Presence;
use agentuity::command::{Call, Drivers, Ending, Kind, Op, Reply, Resource, Trouble};
use agentuity::{CallError, Client};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::exchange::Exchange;
use super::lasting::{Lasting, sets_a_timer};
use super::log::{Log, Point, WrongRefusal};
use super::sandboxes::Sandboxes;
use super::script::Sent;
use super::{noise, tools};
use crate::cells::State;
use crate::check::{Agenda, Judgement, Place};
use crate::judge;
use crate::policy::{Scope, ended_by};
use crate::record::{Event, Events};
use crate::step::{Answer, CallHandler, Request, Verdict};

/// Each start of the CLI takes 0.6 s of a core. A check that makes one command more often is about
/// what the service does with many, so the rest count as incidental.
const MOST_TESTED: usize = 5;

/// The same for one very call. Its second time may be answered with an error, which the CLI must print.
const MOST_REPEATS: usize = 2;

pub struct StepCalls {
    sandboxes: Sandboxes,
    handling: Handling,
    agenda: Agenda,
    scope: Mutex<Scope>,
    lasting: Mutex<Lasting>,
    log: Mutex<Log>,
}

/// How a step's calls are sent, judged and kept.
pub struct Handling {
    /// Takes the calls that only set up or observe.
    pub incidental: Client,
    /// Where each command is recorded as it ends, and under which run.
    pub record: Option<(Events, u64)>,
    pub slow_call: Duration,
    /// What the times of the commands are counted from.
    pub began: Instant,
    /// The labels of the bugs that are looked for. Only these make a failure of a retried error.
    pub sought: Vec<String>,
    /// Whether the calls themselves are kept, so that they can be sent again.
    pub keeps_calls: bool,
}

/// What is known of a call before it is sent.
struct Begun {
    number: usize,
    start_ms: u64,
    place: Place,
    expect_failure: bool,
    is_incidental: bool,
    only_observes: bool,
    state: Option<State>,
    first_after: Option<Op>,
}

impl StepCalls {
    pub fn new(
        sandboxes: Sandboxes,
        own_sandbox: &str,
        scope: Scope,
        handling: Handling,
        agenda: Agenda,
    ) -> Arc<Self> {
        Arc::new(StepCalls {
            sandboxes,
            handling,
            agenda,
            scope: Mutex::new(scope),
            lasting: Mutex::new(Lasting::new(own_sandbox)),
            log: Mutex::default(),
        })
    }

    /// Tells it that nothing has been done yet in the step's sandbox.
    pub fn start_in_new(&self, sandbox: &str) {
        let changed = &mut self.log.lock().just_changed;
        changed.insert(sandbox.to_owned(), Op::Create);
    }

    pub fn take_log(&self) -> Log {
        let mut log = std::mem::take(&mut *self.log.lock());
        log.commands.sort_by_key(|command| command.start_ms);
        log.sent.sort_by_key(|sent| sent.number);
        log
    }

    async fn send(&self, client: &Client, call: &Call) -> Result<Reply, Verdict> {
        let Sandboxes {
            provisioning,
            inventory,
            ..
        } = &self.sandboxes;
        if let Some(reason) = client.capabilities().objection(call) {
            self.log.lock().met_a_changed_cli |=
                client.capabilities().quirks.change_for(call).is_some();
            return Err(Verdict::Skip(reason));
        }
        let skip = |reason: &str| self.skip_for_lack(reason.to_owned());
        if let Some(resource) = call.op.spec().creates {
            // The inventory knows each thing by its name, so an earlier bearer of this one goes first.
            inventory
                .release(|name| call.get("name") == Some(name))
                .await;
            if resource == Resource::Sandbox && provisioning.slots.available_permits() == 0 {
                let deleted = self.log.lock().deleted.clone();
                inventory.release_ids(&deleted).await;
            }
        }
        let slot = match call.op.spec().creates {
            None => return Ok(client.send(call).await),
            Some(Resource::Snapshot) => None,
            Some(Resource::Sandbox)
                if self.sandboxes.left() == 0 || !self.sandboxes.budget.spend_on_extra() =>
            {
                return Err(skip("the run has spent its share of sandboxes"));
            }
            // Waiting for a slot while holding one could deadlock the runs of a campaign.
            Some(Resource::Sandbox) => Some(
                (provisioning.slots.clone().try_acquire_owned())
                    .map_err(|_| skip("the cap on live sandboxes leaves no room for another"))?,
            ),
        };
        let created = inventory.create(client, call.clone(), slot).await;
        created.map_err(Verdict::EnvironmentError)
    }

    fn skip_for_lack(&self, reason: String) -> Verdict {
        self.log.lock().lacked_a_sandbox = true;
        Verdict::Skip(reason)
    }

    /// Whether the call was refused because a sandbox is gone that should not be.
    async fn met_a_lost_sandbox(&self, call: &Call, reply: &Reply) -> bool {
        let is_lasting = |id: &&str| self.lasting.lock().has(id);
        let Some(id) =
            (call.get("sandbox").filter(is_lasting)).filter(|_| judge::may_be_gone(reply))
        else {
            return false;
        };
        let presence = self.sandboxes.fastest.presence(Resource::Sandbox, id).await;
        // The action may have deleted it meanwhile.
        presence == Presence::Gone && is_lasting(&id)
    }

    /// Keeps the exchange, and gives the verdict if it ends the step.
    fn review(
        &self,
        call: &Call,
        reply: &Reply,
        Begun {
            number,
            start_ms,
            place,
            expect_failure,
            is_incidental,
            only_observes,
            state,
            first_after,
        }: Begun,
        met_a_lost_sandbox: bool,
    ) -> Option<Verdict> {
        let mut exchange = Exchange::new(&self.sandboxes.client, call, reply, start_ms);
        (exchange.record.check, exchange.record.set_up) = (place.check.clone(), place.set_up);
        exchange.record.is_incidental = is_incidental;
        exchange.record.state = state.map(|it| it.to_string());
        exchange.came_early = (exchange.server_error.and(first_after)).map(|it| (call.clone(), it));
        if let Some((events, run)) = &self.handling.record {
            events.emit(Event::Command {
                run: *run,
                command: exchange.record.clone(),
            });
        }
        let verdict = match (reply.trouble, reply.ending) {
            (Some(Trouble::Quota), _) if call.op.spec().creates.is_some() => {
                Some(self.skip_for_lack(CallError::new(call, reply).message))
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
        // A check is tried again alone, so what an earlier one did cannot be held against it.
        if log
            .commands
            .last()
            .is_some_and(|it| it.check != place.check)
        {
            log.waits.forget_reads();
            log.previous = None;
        }
        let point = log.previous.map(|previous| (previous, call.op));
        let sought_noise = (point.filter(|_| reply.met_gateway_error()))
            .map(|(previous, op)| noise::at_point(previous, op))
            .filter(|failure| self.handling.sought.contains(&failure.label));
        let verdict = verdict.or(sought_noise.map(Verdict::Fail));
        log.points.extend(point.map(|ops| Point {
            ops,
            met_error: reply.met_gateway_error(),
            check: place.check,
        }));
        log.previous = Some(call.op).filter(|op| *op != Op::Get).or(log.previous);
        log.note_change(call, reply);
        log.answers.add(call.op, reply.error.is_none());
        log.may_have_acted_twice |= reply.may_have_acted_twice();
        let record = &exchange.record;
        let user = record.check.clone().filter(|_| record.set_up.is_none());
        let mentioned = call.all("argv").flat_map(tools::mentioned);
        log.tools.extend(mentioned.map(|tool| (user.clone(), tool)));
        log.runtimes.extend(call.get("runtime").map(String::from));
        log.commands.push(exchange.record.clone());
        if self.handling.keeps_calls {
            let only_reads = only_observes || call.op.spec().only_reads;
            log.sent.push(Sent {
                number,
                call: call.clone(),
                record: exchange.record.clone(),
                only_reads,
            });
        }
        log.sandboxes_made += u32::from(call.op.spec().creates == Some(Resource::Sandbox));
        log.trouble = log.trouble.or(reply.trouble);
        if call.op.spec().deletes == Some(Kind::SandboxId) {
            log.deleted.extend(exchange.sandbox.clone());
        }
        log.deleted
            .extend(ended_by(call, reply).map(|(_, id)| id.to_owned()));
        let wrong = match met_a_lost_sandbox {
            true => Some((judge::lost_sandbox(call, reply), None)),
            false => judge::wrong_refusal(call, reply)
                .map(|it| (it, Some(Judgement::no_server_error(number)))),
        };
        if let (None, Some((failure, judgement))) = (&verdict, wrong) {
            self.agenda.object(failure.clone());
            let started_by_then = log.started;
            log.wrong_refusal.get_or_insert(WrongRefusal {
                failure,
                judgement,
                exchange: exchange.clone(),
                number,
                started_by_then,
            });
        }
        if exchange.bad_wording.is_some() {
            log.badly_worded = Some(exchange.clone());
        }
        if !log.rule_broken {
            log.evidence = Some(exchange);
            log.rule_broken = matches!(verdict, Some(Verdict::Fail(_)));
            let was_refused = log.rule_broken
                && reply.error.is_some()
                && !expect_failure
                && !judge::is_unreadable_download(reply);
            log.judgement = was_refused.then(|| match judge::server_error(reply) {
                Some(_) => Judgement::no_server_error_to_valid(number),
                None => Judgement::must_succeed(number),
            });
        }
        if verdict.is_none() {
            for suggestion in judge::suggestions(call, reply, self.handling.slow_call) {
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

fn hash_of(call: &Call) -> u64 {
    let files = Vec::from_iter(call.entries.iter().map(|it| (&it.path, &it.content)));
    BuildHasherDefault::<DefaultHasher>::new().hash_one((call.op, &call.values, files))
}

#[async_trait]
impl CallHandler for StepCalls {
    async fn call(self: Arc<Self>, request: Request) -> Result<Answer, Verdict> {
        let mut begun = Begun {
            state: None,
            first_after: None,
            number: {
                let mut log = self.log.lock();
                log.started += 1;
                log.started - 1
            },
            start_ms: self.handling.began.elapsed().as_millis() as u64,
            place: self.agenda.place(),
            expect_failure: request.expect_failure || request.invalid.is_some(),
            is_incidental: request.is_incidental,
            only_observes: request.only_observes,
        };
        let has_a_timer = sets_a_timer(&request);
        let call = self
            .scope
            .lock()
            .admit(request)
            .map_err(|denied| Verdict::PluginError(denied.to_string()))?;
        self.lasting.lock().begin(&call);
        begun.state = self.log.lock().cells.begin(&call);
        begun.first_after =
            (call.get("sandbox")).and_then(|id| self.log.lock().just_changed.get(id).copied());
        let hash = hash_of(&call);
        if !begun.is_incidental {
            let mut log = self.log.lock();
            let tested = log
                .tested
                .entry((begun.place.check.clone(), call.op))
                .or_default();
            let repeats = tested.iter().filter(|it| **it == hash).count();
            begun.is_incidental = tested.len() == MOST_TESTED || repeats == MOST_REPEATS;
            tested.extend((!begun.is_incidental).then_some(hash));
        }
        let driver = self.sandboxes.client.capabilities();
        let client = if driver.lacks_a_form_for(&call) {
            &self.sandboxes.fastest
        } else if begun.is_incidental && driver.is_slow && call.drivers() != Drivers::CliOnly {
            &self.handling.incidental
        } else {
            &self.sandboxes.client
        };
        let waiting = self.log.lock().waits.begin(call.op, hash);
        let reply = self.send(client, &call).await;
        self.log.lock().waits.end(waiting);
        let reply = reply?;
        self.scope.lock().observe(&call, &reply);
        self.log.lock().cells.end(&call, &reply);
        self.lasting.lock().end(&call, &reply, has_a_timer);
        let is_lost = begun.expect_failure && self.met_a_lost_sandbox(&call, &reply).await;
        if let Some(verdict) = self.review(&call, &reply, begun, is_lost) {
            return Err(verdict);
        }
        Ok(Answer {
            exit_code: reply.exit_code(),
            json: reply.json.map(|json| json.to_string()),
            error: reply.error.and_then(|it| serde_json::to_string(&it).ok()),
            stdout: reply.stdout,
            stderr: reply.stderr,
            entries: reply.entries,
            created_name: call
                .op
                .spec()
                .creates
                .and(call.get("name"))
                .map(String::from),
            duration: reply.duration,
        })
    }
}
