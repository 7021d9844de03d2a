//! The commands that are not aimed at one sandbox.
//!
//! The host names whatever an action creates, and deletes it afterwards. An action can address
//! only what it created, and ids that its own replies gave.

use crate::records::{Execution, ListedSandbox, Output, Page, Phase, Runtime, Snapshot};
use crate::{Call, Fields, Sandbox, sandbox};

/// `create`. Takes `runtime`, `snapshot`, `env`, `description`, `metadata`, `memory`, `cpu`, `disk`,
/// `idle-timeout`, `paused-timeout` and attached files. Needs [`Grant::Create`](crate::Grant::Create).
///
/// ```no_run
/// let sandbox = fuzz_host_sdk::org::create().with("env", "GREETING=hello").run();
/// ```
pub fn create() -> Call<Sandbox> {
    Call::new("create").map(|reply| {
        let fields = reply.fields();
        let ready = Phase::of(&fields.get::<String>("status")) == Phase::Ready;
        Sandbox::new(
            fields.get("sandboxId"),
            reply.created_name().unwrap_or_default(),
            ready,
        )
    })
}

/// `run`: one command in a new sandbox. Gives that sandbox and the output. Takes `timeout` and most
/// of what [`create`] does. Needs [`Grant::Create`](crate::Grant::Create).
pub fn run(argv: impl IntoIterator<Item: AsRef<str>>) -> Call<(Sandbox, Output)> {
    Call::new("run").with_each("argv", argv).map(|reply| {
        let name = reply.created_name().unwrap_or_default();
        let output = sandbox::output(reply);
        (Sandbox::new(output.sandbox_id(), name, false), output)
    })
}

/// `list`. Takes `name`, `status`, `limit`, `offset`, `sort` and `direction`.
/// Needs [`Grant::OrgRead`](crate::Grant::OrgRead).
pub fn sandboxes() -> Call<Page<ListedSandbox>> {
    Call::new("list").map(|reply| Page::read(&reply.fields(), "sandboxes"))
}

/// `runtime list`. Takes `limit` and `offset`. Needs [`Grant::OrgRead`](crate::Grant::OrgRead).
pub fn runtimes() -> Call<Page<Runtime>> {
    Call::new("runtime list").map(|reply| Page::read(&reply.fields(), "runtimes"))
}

/// `stats`: the figures for sandboxes. Needs [`Grant::OrgRead`](crate::Grant::OrgRead).
pub fn stats() -> Call<Fields> {
    Call::new("stats").map(|reply| reply.fields().get("services.sandbox"))
}

/// `execution get`.
pub fn execution(id: &str) -> Call<Execution> {
    Call::new("execution get")
        .with("execution", id)
        .map(|reply| Execution(reply.fields()))
}

/// `snapshot build`. Takes an attached tree and `files` to choose from it, `variable`, `dependency`,
/// `env`, `tag` and `description`. Needs [`Grant::Create`](crate::Grant::Create).
pub fn build_snapshot(runtime: &str) -> Call<Snapshot> {
    Call::new("snapshot build")
        .with("runtime", runtime)
        .map(|reply| Snapshot(reply.fields()))
}

/// `snapshot get`.
pub fn snapshot(id: &str) -> Call<Snapshot> {
    Call::new("snapshot get")
        .with("snapshot", id)
        .map(|reply| Snapshot(reply.fields()))
}

/// `snapshot tag`, which clears the tag if given none. Gives the tag in the reply.
pub fn tag_snapshot(id: &str, tag: Option<&str>) -> Call<Option<String>> {
    let call = Call::new("snapshot tag").with("snapshot", id);
    let call = match tag {
        Some(tag) => call.with("tag", tag),
        None => call.switch("clear"),
    };
    call.map(|reply| reply.fields().get("tag"))
}

/// `snapshot delete`.
pub fn delete_snapshot(id: &str) -> Call<()> {
    Call::new("snapshot delete").with("snapshot", id).done()
}
