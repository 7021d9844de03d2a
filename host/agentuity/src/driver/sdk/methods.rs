//! A call as methods of `SandboxClient`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Map, Value, json};

use crate::command::{Call, Entry, Invalid, Op};
use crate::driver::api::json::compact;
use crate::driver::api::settings;

/// Each starts `[marker, text, milliseconds]`, which stands for a value that JSON cannot hold. No
/// argument has a NUL, but the JSON of `metadata` can spell one.
pub(super) const BYTES: &str = "\0bytes";
pub(super) const SIGNAL: &str = "\0signal";
pub(super) const SOURCE: &str = "\0source";
pub(super) const SINK: &str = "\0sink";

/// `SandboxClient` finds a checkpoint only by its id.
const CHECKPOINT_ID_PREFIX: &str = "ckpt_";

pub(super) struct Methods {
    /// If set, the first method is one of this sandbox, and not of the client.
    pub sandbox: Option<String>,
    /// Each is called on what the one before it gave.
    pub chain: Vec<(&'static str, Vec<Value>)>,
}

/// `None` for what `SandboxClient` has no form for, and for what only a command line can get wrong.
pub(super) fn of(call: &Call) -> Option<Methods> {
    let could_forge_a_marker = call
        .get("metadata")
        .is_some_and(|it| it.contains("\\u0000"));
    if could_forge_a_marker
        || call.get("profile").is_some()
        || !matches!(
            call.invalid,
            None | Some(Invalid::BadDuration | Invalid::UnknownId)
        )
    {
        return None;
    }
    let given = |name| call.get(name).filter(|value| !value.is_empty());
    let number = |name| given(name).and_then(|it| it.parse::<i64>().ok());
    let marker = |kind, text: &str, name| {
        json!([kind, text, call.wait(name).unwrap_or_default().as_millis()])
    };
    let signal = given("abort-after").map(|_| marker(SIGNAL, "", "abort-after"));
    let (sandbox, path, snapshot) = (
        json!(call.get("sandbox")),
        json!(call.get("path")),
        json!(call.get("snapshot")),
    );
    let argv = Vec::from_iter(call.all("argv"));
    let paging = |mut more: Value| {
        (more["limit"], more["offset"]) = (number("limit").into(), number("offset").into());
        (more["sort"], more["direction"]) = (given("sort").into(), given("direction").into());
        compact(more)
    };
    let chain = |chain| {
        Some(Methods {
            sandbox: None,
            chain,
        })
    };
    let of_client = |method, values| chain(vec![(method, values)]);
    let of_sandbox = |method, values| {
        Some(Methods {
            sandbox: Some(call.get("sandbox")?.to_owned()),
            chain: vec![(method, values)],
        })
    };
    let job = || ("getJob", vec![sandbox.clone(), json!(call.get("job"))]);
    let of_checkpoint = |method| {
        let id = call
            .get("checkpoint")
            .filter(|it| it.starts_with(CHECKPOINT_ID_PREFIX))?;
        chain(vec![
            ("getDiskCheckpoint", vec![sandbox.clone(), json!(id)]),
            (method, vec![]),
        ])
    };
    let is_one_file = !call.has("recursive")
        && !call.has("strict")
        && given("path").is_some_and(|it| !it.ends_with('/'));

    match call.op {
        Op::Create => of_client("create", vec![settings::of(call, file).ok()?]),
        Op::Run => {
            let stdin = (call.get("stdin").or(given("stdin-after")))
                .map(|_| marker(SOURCE, given("stdin").unwrap_or_default(), "stdin-after"));
            let mut options = settings::of(call, file).ok()?;
            options["stream"] = compact(
                json!({ "timestamps": false, "stdin": stdin.is_none().then_some("ignore") }),
            );
            // The result's own `stderr` repeats `stdout` where the service combines the two.
            of_client(
                "run",
                vec![
                    options,
                    compact(
                        json!({ "stdin": stdin, "stderr": marker(SINK, "stderr", ""), "signal": signal }),
                    ),
                ],
            )
        }
        Op::Get => of_client("get", vec![sandbox]),
        Op::List => of_client(
            "list",
            vec![paging(
                json!({ "name": given("name"), "status": given("status") }),
            )],
        ),
        Op::Delete => of_client("destroy", vec![sandbox]),
        Op::Pause => of_client("pause", vec![sandbox]),
        Op::Resume => of_client("resume", vec![sandbox]),
        Op::Env => of_sandbox("setEnv", vec![changes(call)?.into()]),
        Op::Events => {
            let order = call.has("reverse").then_some("desc");
            of_client(
                "listEvents",
                vec![
                    sandbox,
                    compact(json!({ "limit": number("limit"), "direction": order })),
                ],
            )
        }
        Op::Exec => {
            let pipe = json!({ "stdout": marker(SINK, "stdout", "read-after"), "stderr": marker(SINK, "stderr", "read-after") });
            let options = json!({
                "command": argv, "files": settings::files(call, file), "timeout": given("timeout"),
                "stream": { "timestamps": false }, "pipe": pipe, "signal": signal,
            });
            of_sandbox("execute", vec![compact(options)])
        }
        Op::RuntimeList => of_client("listRuntimes", vec![paging(json!({}))]),
        Op::ExecutionGet => of_client("getExecution", vec![json!(call.get("execution"))]),
        Op::ExecutionList => of_client("listExecutions", and(sandbox, number("limit"))),
        Op::FsLs => of_sandbox("listFiles", Vec::from_iter(given("path").map(Value::from))),
        Op::FsMkdir => of_sandbox("mkDir", vec![path, json!(call.has("parents"))]),
        Op::FsRm => of_sandbox("rmFile", vec![path]),
        Op::FsRmdir => of_sandbox("rmDir", vec![path, json!(call.has("recursive"))]),
        Op::FsCpIn if is_one_file => of_client(
            "writeFiles",
            vec![
                sandbox,
                json!([{ "path": path, "content": bytes(call.entries.first()?) }]),
            ],
        ),
        Op::FsCpOut if is_one_file => of_client("readFile", vec![sandbox, path]),
        Op::CheckpointCreate => of_client(
            "createDiskCheckpoint",
            vec![sandbox, json!(call.get("checkpoint"))],
        ),
        Op::CheckpointList => of_client("listDiskCheckpoints", vec![sandbox]),
        Op::CheckpointRestore => of_checkpoint("restore"),
        Op::CheckpointDelete => of_checkpoint("delete"),
        Op::SnapshotCreate => {
            let options = json!({ "name": given("name"), "description": given("description"), "tag": given("tag") });
            of_client("createSnapshot", vec![sandbox, compact(options)])
        }
        Op::SnapshotList => of_client(
            "listSnapshots",
            vec![paging(json!({ "sandboxId": sandbox }))],
        ),
        Op::SnapshotGet => of_client("getSnapshot", vec![snapshot]),
        Op::SnapshotTag if given("tag").is_some() != call.has("clear") => {
            of_client("tagSnapshot", vec![snapshot, json!(given("tag"))])
        }
        Op::SnapshotDelete => of_client("deleteSnapshot", vec![snapshot]),
        // A job's handle has only its id and status.
        Op::JobCreate => chain(vec![
            ("createJob", vec![sandbox, json!({ "command": argv })]),
            ("get", vec![]),
        ]),
        Op::JobGet => chain(vec![job(), ("get", vec![])]),
        Op::JobDestroy => chain(vec![job(), ("stop", vec![json!(call.has("force"))])]),
        Op::JobList => of_client("listJobs", and(sandbox, number("limit"))),
        Op::FsCpIn
        | Op::FsCpOut
        | Op::FsUpload
        | Op::FsDownload
        | Op::SnapshotTag
        | Op::SnapshotBuild
        | Op::JobLogs
        | Op::Stats
        | Op::Fetch
        | Op::RegionList
        | Op::Whoami
        | Op::TaskCreate
        | Op::TaskUpdate
        | Op::TaskGet
        | Op::TaskList => None,
    }
}

fn and(first: Value, second: Option<i64>) -> Vec<Value> {
    [first].into_iter().chain(second.map(Value::from)).collect()
}

fn bytes(entry: &Entry) -> Value {
    json!([BYTES, BASE64.encode(&entry.content), 0])
}

fn file(entry: &Entry) -> Value {
    json!({ "path": entry.path, "content": bytes(entry) })
}

/// `None` if there are none, or one is no assignment.
fn changes(call: &Call) -> Option<Map<String, Value>> {
    let set = call.all("set").map(|pair| {
        pair.split_once('=')
            .map(|(name, value)| (name.to_owned(), value.into()))
    });
    let all: Map<_, _> = set
        .chain(
            call.all("delete")
                .map(|name| Some((name.to_owned(), Value::Null))),
        )
        .collect::<Option<_>>()?;
    (!all.is_empty()).then_some(all)
}
