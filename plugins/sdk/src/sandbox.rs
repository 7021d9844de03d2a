//! The commands that act on one sandbox.

use crate::records::{
    Checkpoint, Event, Execution, Job, ListedFile, Output, Page, Removal, SandboxInfo, Snapshot,
    Transfer,
};
use crate::{Call, Entry, Reply, Tree};

/// A sandbox that the action may use: the step's own, or one from [`org::create`](crate::org::create).
///
/// Each method gives a [`Call`], which does nothing until it is run. Paths are absolute.
#[derive(Clone, Debug)]
pub struct Sandbox {
    id: String,
    name: String,
    started_ready: bool,
}

impl Sandbox {
    pub(crate) fn new(id: String, name: String, started_ready: bool) -> Self {
        Sandbox {
            id,
            name,
            started_ready,
        }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name that the host gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it was ready when the action got it. A new one may still be `creating`.
    pub fn started_ready(&self) -> bool {
        self.started_ready
    }

    /// Any command of the host's table, aimed at this sandbox.
    pub fn call(&self, command: &str) -> Call<Reply> {
        Call::new(command).with("sandbox", &self.id)
    }

    fn at(&self, command: &str, path: &str) -> Call<Reply> {
        self.call(command).with("path", path)
    }

    /// `get`.
    pub fn get(&self) -> Call<SandboxInfo> {
        self.call("get").map(|reply| SandboxInfo(reply.fields()))
    }

    /// `pause`.
    pub fn pause(&self) -> Call<()> {
        self.call("pause").done()
    }

    /// `resume`.
    pub fn resume(&self) -> Call<()> {
        self.call("resume").done()
    }

    /// `delete`.
    pub fn delete(&self) -> Call<()> {
        self.call("delete").done()
    }

    /// `events`, oldest first. Takes `limit` and `reverse`.
    pub fn events(&self) -> Call<Vec<Event>> {
        self.call("events")
            .map(|reply| reply.fields().get("events"))
    }

    /// `exec`, with no shell. Takes `timeout`. A non-zero exit is a reply, not an error.
    pub fn exec(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Call<Output> {
        self.call("exec").with_each("argv", argv).map(output)
    }

    /// `exec` of `sh -c script`. Add `$1`, `$2` and so on with `.with("argv", …)`.
    pub fn shell(&self, script: &str) -> Call<Output> {
        self.exec(["sh", "-c", script, "sh"])
    }

    /// `execution list`. Takes `limit`.
    pub fn executions(&self) -> Call<Vec<Execution>> {
        self.call("execution list")
            .map(|reply| reply.fields().get("executions"))
    }

    /// `env`: sets variables. Takes `delete`. Gives the variables that the reply shows.
    pub fn set_env<N: AsRef<str>, V: AsRef<str>>(
        &self,
        variables: impl IntoIterator<Item = (N, V)>,
    ) -> Call<crate::Fields> {
        let assignments = variables
            .into_iter()
            .map(|(name, value)| format!("{}={}", name.as_ref(), value.as_ref()));
        self.call("env")
            .with_each("set", assignments)
            .map(|reply| reply.fields().get("env"))
    }

    /// `env --delete`. Gives the variables that the reply shows.
    pub fn delete_env(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Call<crate::Fields> {
        self.set_env::<&str, &str>([]).with_each("delete", names)
    }

    /// `fs ls`. The service may hide dot files, and may list what is further down too.
    pub fn list(&self, folder: &str) -> Call<Vec<ListedFile>> {
        self.at("fs ls", folder)
            .map(|reply| reply.fields().get("files"))
    }

    /// `fs mkdir`. Takes `parents`.
    pub fn make_folder(&self, path: &str) -> Call<()> {
        self.at("fs mkdir", path).done()
    }

    /// `fs rm`.
    pub fn remove_file(&self, path: &str) -> Call<Removal> {
        self.at("fs rm", path).map(|reply| Removal(reply.fields()))
    }

    /// `fs rmdir`. Takes `recursive`.
    pub fn remove_folder(&self, path: &str) -> Call<Removal> {
        self.at("fs rmdir", path)
            .map(|reply| Removal(reply.fields()))
    }

    /// `fs cp` of one file into the sandbox. Takes `strict`.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Call<Transfer> {
        let call = self
            .at("fs cp in", path)
            .attach("file", &Entry::file(content.as_ref()));
        call.map(|reply| Transfer(reply.fields()))
    }

    /// `fs cp` of one file out of the sandbox.
    pub fn read(&self, path: &str) -> Call<Vec<u8>> {
        self.at("fs cp out", path).map(|reply| reply.file())
    }

    /// `fs cp --recursive` into the sandbox.
    pub fn write_tree(&self, folder: &str, tree: &Tree) -> Call<Transfer> {
        let call = self
            .at("fs cp in", folder)
            .switch("recursive")
            .attach_tree(tree);
        call.map(|reply| Transfer(reply.fields()))
    }

    /// `fs cp --recursive` out of the sandbox.
    pub fn read_tree(&self, folder: &str) -> Call<Tree> {
        self.at("fs cp out", folder)
            .switch("recursive")
            .map(|reply| reply.tree())
    }

    /// `fs upload` of the tree as an archive. Takes `format`: `tar.gz` or `zip`.
    pub fn upload_archive(&self, folder: &str, tree: &Tree) -> Call<()> {
        self.at("fs upload", folder).attach_tree(tree).done()
    }

    /// `fs download` of a folder as an archive, unpacked. Takes `format`.
    pub fn download_archive(&self, folder: &str) -> Call<Tree> {
        self.at("fs download", folder).map(|reply| reply.tree())
    }

    /// `checkpoint create`.
    pub fn create_checkpoint(&self, name: &str) -> Call<Checkpoint> {
        self.call("checkpoint create")
            .with("checkpoint", name)
            .map(|reply| Checkpoint(reply.fields()))
    }

    /// `checkpoint list`.
    pub fn checkpoints(&self) -> Call<Vec<Checkpoint>> {
        self.call("checkpoint list")
            .map(|reply| reply.fields().get("checkpoints"))
    }

    /// `checkpoint restore`, by name or id.
    pub fn restore(&self, checkpoint: &str) -> Call<()> {
        self.call("checkpoint restore")
            .with("checkpoint", checkpoint)
            .done()
    }

    /// `checkpoint delete`, by name or id.
    pub fn delete_checkpoint(&self, checkpoint: &str) -> Call<()> {
        self.call("checkpoint delete")
            .with("checkpoint", checkpoint)
            .done()
    }

    /// `snapshot create`. Takes `tag` and `description`. Gives the name that the host chose, and
    /// the reply. Needs [`Grant::Create`](crate::Grant::Create).
    pub fn create_snapshot(&self) -> Call<(String, Snapshot)> {
        let read = |reply: Reply| {
            (
                reply.created_name().unwrap_or_default(),
                Snapshot(reply.fields()),
            )
        };
        self.call("snapshot create").map(read)
    }

    /// `snapshot list` for this sandbox. Takes `limit`, `offset`, `sort` and `direction`.
    pub fn snapshots(&self) -> Call<Page<Snapshot>> {
        self.call("snapshot list")
            .map(|reply| Page::read(&reply.fields(), "snapshots"))
    }

    /// `job create`.
    pub fn start_job(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Call<Job> {
        self.call("job create").with_each("argv", argv).map(job)
    }

    /// `job get`.
    pub fn job(&self, id: &str) -> Call<Job> {
        self.call("job get").with("job", id).map(job)
    }

    /// `job list`. Takes `limit`.
    pub fn jobs(&self) -> Call<Vec<Job>> {
        self.call("job list")
            .map(|reply| reply.fields().get("jobs"))
    }

    /// `job logs`, as lines without their line feeds. Takes `stderr`.
    pub fn job_logs(&self, id: &str) -> Call<Vec<String>> {
        self.call("job logs")
            .with("job", id)
            .map(|reply| log_lines(&reply.stdout()))
    }

    /// `job destroy`. Takes `force`.
    pub fn destroy_job(&self, id: &str) -> Call<Job> {
        self.call("job destroy").with("job", id).map(job)
    }
}

pub(crate) fn output(reply: Reply) -> Output {
    Output {
        fields: reply.fields(),
        process_status: reply.process_status(),
        duration: reply.duration(),
    }
}

fn job(reply: Reply) -> Job {
    Job(reply.fields())
}

/// The CLI prints one JSON object for each line of the log, and then its reply.
fn log_lines(stdout: &str) -> Vec<String> {
    let message = |line| {
        Some(
            serde_json::from_str::<serde_json::Value>(line).ok()?["message"]
                .as_str()?
                .to_owned(),
        )
    };
    stdout.lines().filter_map(message).collect()
}
