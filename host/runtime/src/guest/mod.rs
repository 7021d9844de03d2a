//! One instance of a plugin, from its start to its verdict.
//!
//! `agentuity`, `draw` and `check` are the three imports. Each ends the step by returning a
//! `Stop`, which unwinds the plugin like a trap, so that it cannot carry on.

mod agentuity;
mod check;
mod draw;
mod meter;
mod stop;
mod wasi;

use std::sync::Arc;

use anyhow::bail;
use engine::check::Agenda;
use engine::draw::{Source, Tape};
use engine::limits::Limits;
use engine::step::{CallHandler, Context, Outcome, Verdict};
use tokio::sync::mpsc;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use self::agentuity::Calls;
use self::check::Remarks;
use self::draw::SharedSource;
use self::meter::Meter;
use self::stop::Stop;
use self::wasi::Log;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        imports: {
            "fuzz-host:plugin/agentuity.[method]pending.wait": async | trappable,
            "fuzz-host:plugin/agentuity.sleep": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: {
            "fuzz-host:plugin/agentuity.command": super::agentuity::Draft,
            "fuzz-host:plugin/agentuity.pending": super::agentuity::Pending,
            "fuzz-host:plugin/agentuity.reply": super::agentuity::HeldReply,
        },
    });
}

pub(super) use bindings::Action as Listed;

/// A plugin's code with its imports resolved, ready to be instantiated any number of times.
pub(super) type Linked = bindings::PluginPre<Guest>;

/// What one call into the host may copy beside a file's content.
const ARGUMENT_BYTES: usize = 1 << 20;

/// The host's side of one instance.
pub(super) struct Guest {
    meter: Meter,
    table: ResourceTable,
    wasi: WasiCtx,
    log: Log,
    source: SharedSource,
    /// Absent while the plugin only lists its actions.
    calls: Option<Calls>,
    agenda: Option<Agenda>,
    remarks: Remarks,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

pub(super) async fn list(plugin: &Linked, limits: &Limits) -> anyhow::Result<Vec<Listed>> {
    let mut store = store(plugin, limits, Source::replaying(Tape::default()), None);
    let listing = async {
        plugin
            .instantiate_async(&mut store)
            .await?
            .call_list_actions(&mut store)
            .await
    };
    let error = match meter::timed(listing, limits.cpu_time, ("list_time", limits.list_time)).await
    {
        Ok(actions) => return Ok(actions),
        Err(error) => error,
    };
    let cause = match stop::verdict(error, limits, &store.data().log.text()) {
        Verdict::PluginError(cause) => cause,
        _ => "gave a verdict with no action running".to_owned(),
    };
    bail!("could not list its actions: it {cause}; mend or remove it")
}

pub(super) async fn run(
    plugin: &Linked,
    limits: &Limits,
    id: &str,
    context: &Context,
    agenda: Agenda,
    source: Source,
    handler: Arc<dyn CallHandler>,
) -> Outcome {
    let context = serde_json::to_string(context).expect("a context is plain data");
    let (stop, mut stopped) = mpsc::unbounded_channel();
    let mut store = store(
        plugin,
        limits,
        source,
        Some(Calls::new(handler, limits, stop)),
    );
    store.data_mut().agenda = Some(agenda);
    let action = async {
        let instance = plugin.instantiate_async(&mut store).await?;
        instance.call_run_action(&mut store, id, &context).await
    };
    let ended = tokio::select! {
        biased;
        Some(stop) = stopped.recv() => Err(stop.into()),
        ended = meter::timed(action, limits.cpu_time, ("wall_time", limits.wall_time)) => {
            // A call's verdict outranks the plugin's own, even if both came within one time slice.
            stopped.try_recv().map_or(ended, |stop| Err(stop.into()))
        }
    };

    let Guest {
        calls,
        log,
        source,
        mut remarks,
        meter,
        ..
    } = store.into_data();
    if let Some(calls) = calls {
        calls.abort().await;
    }
    let log = log.text();
    let verdict = ended.map_or_else(
        |error| stop::verdict(error, limits, &log),
        |()| Verdict::Pass,
    );
    if matches!(verdict, Verdict::PluginError(_)) {
        // Nothing is filed for a plugin that misbehaves.
        remarks.suggestions.clear();
    }
    Outcome {
        verdict,
        assertions: meter.assertions.used() as u32,
        suggestions: remarks.suggestions,
        notes: remarks.notes,
        log,
        source: source.take(),
    }
}

fn store(plugin: &Linked, limits: &Limits, source: Source, calls: Option<Calls>) -> Store<Guest> {
    let (log, source) = (Log::new(limits), SharedSource::new(source));
    let mut table = ResourceTable::new();
    table.set_max_capacity(limits.handles);
    let guest = Guest {
        meter: Meter::new(limits),
        table,
        wasi: wasi::context(&log, &source),
        log,
        source,
        calls,
        agenda: None,
        remarks: Remarks::default(),
    };
    let mut store = Store::new(plugin.engine(), guest);
    store.limiter(|guest| &mut guest.meter);
    store.set_max_component_handles(limits.handles);
    store.set_hostcall_fuel((limits.file_bytes.0 as usize).saturating_add(ARGUMENT_BYTES));
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|_| {
        Ok(UpdateDeadline::YieldCustom(
            1,
            Box::pin(tokio::task::yield_now()),
        ))
    });
    store
}
