//! The `agentuity` import: builds requests, runs them through the handler and holds their replies.
//!
//! It only counts what a request costs. Whether a request is allowed is for the engine to say.

use std::sync::Arc;
use std::time::Duration;

use engine::limits::Limits;
use engine::step::Entry;
use engine::step::{Answer, CallHandler, Request, Verdict};
use futures::FutureExt;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::fuzz_host::plugin::agentuity as wit;
use super::meter::Hold;
use super::{Guest, Stop};

/// What a value or an entry costs beside its bytes, so that empty ones are not free.
const ITEM_BYTES: usize = 256;

/// A command being built up.
pub struct Draft {
    request: Request,
    bytes: usize,
    hold: Hold,
}

impl Draft {
    fn grow(&mut self, bytes: usize) -> Result<(), Stop> {
        self.bytes += bytes + ITEM_BYTES;
        self.hold.add(bytes + ITEM_BYTES)
    }
}

/// A command under way. It runs on if its handle is dropped.
pub struct Pending(Option<oneshot::Receiver<HeldReply>>);

/// A reply, which counts against the plugin's limits for as long as it is kept.
pub struct HeldReply {
    answer: Answer,
    _hold: Hold,
}

impl HeldReply {
    fn new(answer: Answer, mut hold: Hold) -> Result<Self, Stop> {
        let texts = (answer.json.iter().chain(&answer.error))
            .chain([&answer.stdout, &answer.stderr])
            .map(String::len);
        let entries = answer
            .entries
            .iter()
            .map(|entry| entry.path.len() + entry.content.len() + ITEM_BYTES);
        hold.add(texts.chain(entries).sum())?;
        Ok(HeldReply {
            answer,
            _hold: hold,
        })
    }
}

/// A step's commands under way. Dropping it aborts them.
pub(super) struct Calls {
    handler: Arc<dyn CallHandler>,
    turns: Arc<Semaphore>,
    tasks: JoinSet<()>,
    /// Ends the step, whatever the plugin is doing at the time.
    stop: mpsc::UnboundedSender<Stop>,
}

impl Calls {
    pub fn new(
        handler: Arc<dyn CallHandler>,
        limits: &Limits,
        stop: mpsc::UnboundedSender<Stop>,
    ) -> Self {
        let turns = limits.overlapping_commands.clamp(1, Semaphore::MAX_PERMITS);
        Calls {
            handler,
            turns: Arc::new(Semaphore::new(turns)),
            tasks: JoinSet::new(),
            stop,
        }
    }

    fn start(
        &mut self,
        request: Request,
        request_hold: Hold,
        reply_hold: Hold,
    ) -> Result<Pending, Stop> {
        let (handler, turns) = (Arc::clone(&self.handler), Arc::clone(&self.turns));
        let mut call = Box::pin(async move {
            let _turn = turns.acquire().await;
            let answer = handler.call(request).await.map_err(Stop)?;
            drop(request_hold);
            HeldReply::new(answer, reply_hold)
        });
        let (deliver, delivery) = oneshot::channel();
        // The first poll happens here, so that calls are vetted in the order of their starts,
        // and one that is refused ends the step even if the plugin never waits for it.
        if let Some(reply) = call.as_mut().now_or_never() {
            drop(deliver.send(reply?));
        } else {
            let stop = self.stop.clone();
            self.tasks.spawn(async move {
                // Nobody is listening once the handle is dropped or the step is over.
                match call.await {
                    Ok(reply) => drop(deliver.send(reply)),
                    Err(verdict) => drop(stop.send(verdict)),
                }
            });
        }
        Ok(Pending(Some(delivery)))
    }

    /// Returns once no call is left running.
    pub async fn abort(mut self) {
        self.tasks.shutdown().await;
    }
}

impl wit::Host for Guest {
    async fn sleep(&mut self, ms: u64) -> Result<()> {
        tokio::time::sleep(Duration::from_millis(ms)).await;
        Ok(())
    }
}

impl wit::HostCommand for Guest {
    fn new(&mut self, command: String) -> Result<Resource<Draft>> {
        let mut draft = Draft {
            request: Request::default(),
            bytes: 0,
            hold: self.meter.hold(),
        };
        draft.grow(command.len())?;
        draft.request.command = command;
        Ok(self.table.push(draft)?)
    }

    fn set(&mut self, draft: Resource<Draft>, parameter: String, value: String) -> Result<()> {
        let draft = self.table.get_mut(&draft)?;
        draft.grow(parameter.len() + value.len())?;
        draft.request.values.push((parameter, value));
        Ok(())
    }

    fn attach(&mut self, draft: Resource<Draft>, entry: wit::Entry) -> Result<()> {
        let wit::Entry {
            path,
            kind,
            mode,
            content,
        } = entry;
        let kind = kind.parse().map_err(|_| {
            Stop::misuse("attached an entry whose kind is none of file, directory, symlink")
        })?;
        let draft = self.table.get_mut(&draft)?;
        draft.grow(path.len() + content.len())?;
        draft.request.entries.push(Entry {
            path,
            kind,
            mode,
            content,
        });
        Ok(())
    }

    fn expect_failure(&mut self, draft: Resource<Draft>) -> Result<()> {
        self.table.get_mut(&draft)?.request.expect_failure = true;
        Ok(())
    }

    fn incidental(&mut self, draft: Resource<Draft>) -> Result<()> {
        self.table.get_mut(&draft)?.request.is_incidental = true;
        Ok(())
    }

    fn only_observes(&mut self, draft: Resource<Draft>) -> Result<()> {
        let request = &mut self.table.get_mut(&draft)?.request;
        (request.is_incidental, request.only_observes) = (true, true);
        Ok(())
    }

    fn make_invalid(&mut self, draft: Resource<Draft>, form: String) -> Result<()> {
        let draft = self.table.get_mut(&draft)?;
        draft.grow(form.len())?;
        draft.request.invalid = Some(form);
        draft.request.expect_failure = true;
        Ok(())
    }

    /// The request is copied, so that a command can be started more than once.
    fn start(&mut self, draft: Resource<Draft>) -> Result<Resource<Pending>> {
        let calls = self
            .calls
            .as_mut()
            .ok_or_else(|| Stop::misuse("started a command with no action running"))?;
        self.meter.commands.spend(1)?;
        let draft = self.table.get(&draft)?;
        let mut request_hold = self.meter.hold();
        request_hold.add(draft.bytes)?;
        let pending = calls.start(draft.request.clone(), request_hold, self.meter.hold())?;
        Ok(self.table.push(pending)?)
    }

    fn drop(&mut self, draft: Resource<Draft>) -> Result<()> {
        Ok(self.table.delete(draft).map(drop)?)
    }
}

impl wit::HostPending for Guest {
    async fn wait(&mut self, pending: Resource<Pending>) -> Result<Resource<HeldReply>> {
        let delivery = self.table.get_mut(&pending)?.0.take();
        let delivery = delivery.ok_or_else(|| Stop::misuse("waited twice for one command"))?;
        // A call that ends the step sends no reply. Its own verdict is then used, and not this one.
        let lost = |_| {
            Stop(Verdict::EnvironmentError(
                "fuzz-host failed while running a command".to_owned(),
            ))
        };
        Ok(self.table.push(delivery.await.map_err(lost)?)?)
    }

    fn drop(&mut self, pending: Resource<Pending>) -> Result<()> {
        Ok(self.table.delete(pending).map(drop)?)
    }
}

impl wit::HostReply for Guest {
    fn exit_code(&mut self, reply: Resource<HeldReply>) -> Result<Option<i32>> {
        Ok(self.table.get(&reply)?.answer.exit_code)
    }

    fn json(&mut self, reply: Resource<HeldReply>) -> Result<Option<String>> {
        Ok(self.table.get(&reply)?.answer.json.clone())
    }

    fn error(&mut self, reply: Resource<HeldReply>) -> Result<Option<String>> {
        Ok(self.table.get(&reply)?.answer.error.clone())
    }

    fn stdout(&mut self, reply: Resource<HeldReply>) -> Result<String> {
        Ok(self.table.get(&reply)?.answer.stdout.clone())
    }

    fn stderr(&mut self, reply: Resource<HeldReply>) -> Result<String> {
        Ok(self.table.get(&reply)?.answer.stderr.clone())
    }

    fn entries(&mut self, reply: Resource<HeldReply>) -> Result<Vec<wit::Entry>> {
        let copy = |entry: &Entry| wit::Entry {
            path: entry.path.clone(),
            kind: entry.kind.to_string(),
            mode: entry.mode,
            content: entry.content.clone(),
        };
        Ok(self
            .table
            .get(&reply)?
            .answer
            .entries
            .iter()
            .map(copy)
            .collect())
    }

    fn created_name(&mut self, reply: Resource<HeldReply>) -> Result<Option<String>> {
        Ok(self.table.get(&reply)?.answer.created_name.clone())
    }

    fn duration_ms(&mut self, reply: Resource<HeldReply>) -> Result<u64> {
        Ok(self.table.get(&reply)?.answer.duration.as_millis() as u64)
    }

    fn drop(&mut self, reply: Resource<HeldReply>) -> Result<()> {
        Ok(self.table.delete(reply).map(drop)?)
    }
}
