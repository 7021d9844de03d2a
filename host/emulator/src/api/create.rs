//! Creating a sandbox, interactive or for one command.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::commands::{self, Streams};
use super::files::{self, NewFile};
use super::{account, lifecycle, packages, ports, snapshots};
use crate::behaviour::{Behaviour, Behaviours};
use crate::call::{Call, Reply, duration, without_nulls};
use crate::disk::{Files, Image};
use crate::error::{ApiError, Result};
use crate::limits::{DEFAULT_IDLE, DISK_BYTES, MEMORY_BYTES, SMALLEST_RESOURCE_BYTES};
use crate::process::{Process, Role};
use crate::sandbox::Spec;
use crate::service::{REGIONS, RUNTIMES, Snapshot};

const DOT_ENV: &[u8] = b"AGENTUITY_SDK_KEY=sk_live_0emulator0not0a0real0key0123456789\n";

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    name: Option<String>,
    description: Option<String>,
    project_id: Option<String>,
    runtime: Option<String>,
    runtime_id: Option<String>,
    snapshot: Option<String>,
    resources: Resources,
    network: Network,
    timeout: Timeouts,
    env: BTreeMap<String, String>,
    files: Vec<NewFile>,
    command: Option<Command>,
    stream: Streams,
    dependencies: Vec<String>,
    metadata: Option<serde_json::Map<String, Value>>,
}

#[derive(Deserialize, Default)]
struct Resources {
    memory: Option<String>,
    cpu: Option<String>,
    disk: Option<String>,
}

#[derive(Deserialize, Default)]
struct Network {
    enabled: Option<bool>,
    port: Option<u16>,
}

#[derive(Deserialize, Default)]
struct Timeouts {
    idle: Option<String>,
    paused: Option<String>,
    execution: Option<String>,
}

#[derive(Deserialize)]
struct Command {
    exec: Vec<String>,
    #[serde(default)]
    files: Vec<NewFile>,
    mode: Option<String>,
}

pub async fn create(call: &Call) -> Result<Reply> {
    let mut request: Request = call.body()?;
    let resolve = |wanted| snapshots::resolve(call, wanted);
    let snapshot = request.snapshot.as_deref().map(resolve).transpose()?;
    let spec = spec(call, &request, snapshot.as_ref())?;
    let behaviours = spec.behaviours;
    lifecycle::check_env(&request.env, behaviours)?;
    let timeout = duration("execution timeout", request.timeout.execution.as_deref())?;
    let input = request.stream.input(call)?;
    if let Some(command) = &mut request.command {
        commands::check_argv(&command.exec)?;
        request.files.append(&mut command.files);
    }

    packages::require_known(&request.dependencies)?;
    let Snapshot { image, mut env, .. } = snapshot.unwrap_or_default();
    env.append(&mut request.env);
    let fill = move |disk: &Files| {
        prepare_home(disk, image.as_deref(), behaviours)
            .map_err(|error| ApiError::file("prepare", "the home folder", &error))?;
        files::write_all(disk, &request.files, true, behaviours)
    };
    let sandbox = call.service.create(spec, fill).await?;
    sandbox.update(|state| state.env = env);

    let mut data = json!({"sandboxId": sandbox.id, "url": ports::url(call, &sandbox)});
    if let Some(command) = request.command {
        let (oneshot, capture) = (sandbox.spec.oneshot, request.stream.capture());
        let role = if oneshot { Role::Oneshot } else { Role::Exec };
        let process = Process::new(role, &sandbox.id, command.exec, capture, behaviours);
        let process = Arc::new(process);
        sandbox.update(|state| state.add(process.clone()));
        call.service.start(&sandbox, &process, timeout, input);
        data["executionId"] = json!(process.id);
        [data["stdoutStreamUrl"], data["stderrStreamUrl"]] = commands::stream_urls(call, &process);
    }
    data["status"] = json!(sandbox.status());
    Ok(Reply::data(without_nulls(data)))
}

fn spec(call: &Call, request: &Request, snapshot: Option<&Snapshot>) -> Result<Spec> {
    if !REGIONS.iter().any(|(region, _)| *region == call.region) {
        return Err(ApiError::not_found("region", &call.region));
    }
    let memory = request.resources.memory.as_deref().unwrap_or("1Gi");
    let cpu = request.resources.cpu.as_deref().unwrap_or("1000m");
    let disk = request.resources.disk.as_deref().unwrap_or("1Gi");
    let amount = cpu.strip_suffix('m').unwrap_or(cpu).parse::<f64>();
    if !amount.is_ok_and(|amount| amount.is_finite() && amount > 0.0) {
        return Err(ApiError::invalid(format!(
            "invalid cpu {cpu:?}: expected an amount such as 500m or 1"
        )));
    }
    let behaviours = call.service.behaviours.for_sandbox(&call.json);
    Ok(Spec {
        lag: call.service.conditions.draw_lag(),
        name: request.name.clone(),
        description: request.description.clone(),
        project: request.project_id.clone(),
        snapshot: snapshot.map(|snapshot| snapshot.id.clone()),
        oneshot: request.command.as_ref().and_then(|it| it.mode.as_deref()) == Some("oneshot"),
        packages: [
            &request.dependencies[..],
            snapshot.map_or(&[], |it| &it.packages),
        ]
        .concat(),
        port: request.network.port,
        memory_bytes: bytes("memory", memory)?.min(MEMORY_BYTES),
        disk_bytes: bytes("disk", disk)?.min(DISK_BYTES),
        idle_timeout: duration("idle timeout", request.timeout.idle.as_deref())?
            .unwrap_or(DEFAULT_IDLE),
        paused_timeout: duration("paused timeout", request.timeout.paused.as_deref())?,
        echoed: without_nulls(json!({
            "resources": {"memory": memory, "cpu": cpu, "disk": disk},
            "networkEnabled": request.network.enabled.unwrap_or(request.network.port.is_some()),
            "networkPort": request.network.port,
            "timeout": call.json["timeout"],
            "metadata": request.metadata,
            "dependencies": call.json["dependencies"],
            "packages": call.json["packages"],
            "snapshot": snapshot.map(snapshots::summary),
        })),
        ..Spec::new(
            call.required_org()?.to_owned(),
            call.region.clone(),
            runtime(call, request, snapshot)?,
            behaviours,
        )
    })
}

fn runtime(call: &Call, request: &Request, snapshot: Option<&Snapshot>) -> Result<&'static str> {
    let wanted = request.runtime.as_ref().or(request.runtime_id.as_ref());
    match (wanted, snapshot) {
        (None, None) => Ok(RUNTIMES[0]),
        (None, Some(snapshot)) => Ok(snapshot.runtime),
        (Some(_), Some(_)) => Err(ApiError::invalid(
            "cannot specify both snapshot and runtime: a snapshot has its own",
        )),
        (Some(wanted), None) => offered_runtime(call, wanted),
    }
}

/// By its name or its id.
pub fn offered_runtime(call: &Call, wanted: &str) -> Result<&'static str> {
    let found = call
        .service
        .runtimes()
        .find(|name| *name == wanted || account::runtime_id(name) == wanted);
    found.ok_or_else(|| {
        let offered = call.service.runtimes().join(", ");
        ApiError::invalid(format!(
            "runtime {wanted} not found: the runtimes on offer are {offered}"
        ))
    })
}

fn bytes(resource: &str, amount: &str) -> Result<u64> {
    match amount.parse::<ByteSize>() {
        Ok(size) if size.as_u64() >= SMALLEST_RESOURCE_BYTES => Ok(size.as_u64()),
        _ => Err(ApiError::invalid(format!(
            "invalid {resource} {amount:?}: expected an amount such as 500Mi, of at least {SMALLEST_RESOURCE_BYTES} bytes"
        ))),
    }
}

/// Fills a new home from its snapshot, or with what the behaviours call for.
fn prepare_home(
    disk: &Files,
    image: Option<&Image>,
    behaviours: Behaviours,
) -> std::io::Result<()> {
    match image {
        Some(image) => disk.restore(image)?,
        None if behaviours.has(Behaviour::DotEnv) => {
            disk.write(Path::new(".env"), DOT_ENV, false)?
        }
        None => {}
    }
    if behaviours.has(Behaviour::RelativeToApp) {
        disk.make_folders(Path::new(files::APP))?;
    }
    Ok(())
}
