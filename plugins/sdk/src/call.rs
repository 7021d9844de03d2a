//! One command: built up, started, awaited, and read as a typed value.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use crate::bindings::agentuity as host;
use crate::{Entry, Failure, Fields, Judgement, Kind, Refusal, Tree, check};

thread_local! {
    static IS_INCIDENTAL: Cell<bool> = const { Cell::new(false) };
    static STARTED: Cell<usize> = const { Cell::new(0) };
}

/// Makes every call that `work` starts [`incidental`](Call::incidental).
pub fn incidentally<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_INCIDENTAL.replace(true);
    let value = work();
    IS_INCIDENTAL.set(outer);
    value
}

/// A command that has not run yet, and that will give a `T`.
///
/// Parameters have the names in the host's command table, which are the CLI's own.
///
/// ```no_run
/// use fuzz_host_sdk::{Call, Step};
///
/// fn action(step: &Step) {
///     let sandbox = step.sandbox();
///
///     // Any error ends the step as a bug.
///     let output = sandbox.exec(["sleep", "1"]).with("timeout", "30s").run();
///
///     // An error is returned to the action.
///     if let Err(refusal) = sandbox.list(&step.path("missing")).attempt() {
///         refusal.must_explain("missing");
///     }
///
///     // Two calls at once.
///     let first = sandbox.exec(["sleep", "1"]).start();
///     let second = sandbox.exec(["true"]).start_attempt();
///     let (first, second) = (first.wait(), second.wait());
///
///     // Any command of the table.
///     let reply = Call::new("events").with("limit", 5).switch("reverse").run();
/// }
/// ```
#[must_use = "a call does nothing until it is run"]
pub struct Call<T> {
    name: String,
    command: host::Command,
    read: Box<dyn FnOnce(Reply) -> T>,
}

impl Call<Reply> {
    /// A command of the host's table, such as `fs ls`. `sandbox` defaults to the step's own.
    pub fn new(name: &str) -> Self {
        Call {
            name: name.to_owned(),
            command: host::Command::new(name),
            read: Box::new(|reply| reply),
        }
    }

    /// For a command whose reply says only that it worked.
    pub(crate) fn done(self) -> Call<()> {
        self.map(|reply| {
            let fields = reply.fields();
            if fields.get::<Option<bool>>("success") == Some(false) {
                let label = format!("`{}` gives no error, yet does not succeed", reply.name);
                check::fail(
                    Failure::composed(Kind::SilentFailure, label)
                        .judged(Judgement::succeeds().of(&fields)),
                    "success",
                    fields.json(),
                );
            }
        })
    }
}

impl<T: 'static> Call<T> {
    /// Gives a parameter a value. Repeat it for a list.
    pub fn with(self, parameter: &str, value: impl ToString) -> Self {
        self.command.set(parameter, &value.to_string());
        self
    }

    /// Gives a parameter each of these values.
    pub fn with_each(self, parameter: &str, values: impl IntoIterator<Item: AsRef<str>>) -> Self {
        values
            .into_iter()
            .fold(self, |call, value| call.with(parameter, value.as_ref()))
    }

    /// Turns a switch on, such as `recursive`.
    pub fn switch(self, parameter: &str) -> Self {
        self.with(parameter, true)
    }

    /// Adds an entry to what the command uploads.
    pub fn attach(self, path: &str, entry: &Entry) -> Self {
        self.command.attach(&entry.to_host(path));
        self
    }

    /// Adds a whole tree to what the command uploads.
    pub fn attach_tree(self, tree: &Tree) -> Self {
        tree.iter()
            .fold(self, |call, (path, entry)| call.attach(path, entry))
    }

    /// Has the host make the call invalid on purpose. Follow it with [`attempt`](Call::attempt).
    pub fn spoil(self, form: Invalid) -> Self {
        self.command.make_invalid(form.name());
        self
    }

    /// Says that the call only sets up or observes, so the host may send it by a faster way than
    /// the CLI.
    pub fn incidental(self) -> Self {
        self.command.incidental();
        self
    }

    /// Says that a command inside the sandbox changes nothing, so that a case can do without it.
    /// It is [`incidental`](Call::incidental) too.
    pub fn only_observes(self) -> Self {
        self.command.only_observes();
        self
    }

    /// Changes what the call gives.
    pub fn map<U>(self, change: impl FnOnce(T) -> U + 'static) -> Call<U> {
        let read = self.read;
        Call {
            name: self.name,
            command: self.command,
            read: Box::new(|reply| change(read(reply))),
        }
    }

    /// The command's name in the table.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs the command. An error reply ends the step as a bug.
    pub fn run(self) -> T {
        self.start().wait()
    }

    /// Runs a command that may fail.
    pub fn attempt(self) -> Result<T, Refusal> {
        self.start_attempt().wait()
    }

    /// Like [`run`](Call::run), but returns at once, so that calls can overlap.
    pub fn start(self) -> Pending<T> {
        if IS_INCIDENTAL.get() {
            self.command.incidental();
        }
        Pending {
            pending: self.command.start(),
            number: STARTED.replace(STARTED.get() + 1),
            name: self.name,
            read: self.read,
        }
    }

    /// Like [`attempt`](Call::attempt), but returns at once.
    pub fn start_attempt(self) -> Pending<Result<T, Refusal>> {
        self.command.expect_failure();
        let Call {
            name,
            command,
            read,
        } = self;
        let read = Box::new(|reply: Reply| match reply.refusal() {
            Some(refusal) => Err(refusal),
            None => Ok(read(reply)),
        });
        Call {
            name,
            command,
            read,
        }
        .start()
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({})", self.name)
    }
}

/// A command under way.
#[must_use = "a reply that is not awaited is not checked"]
pub struct Pending<T> {
    name: String,
    number: usize,
    pending: host::Pending,
    read: Box<dyn FnOnce(Reply) -> T>,
}

impl<T> Pending<T> {
    /// Waits for the reply.
    pub fn wait(self) -> T {
        (self.read)(Reply {
            name: self.name,
            number: self.number,
            reply: self.pending.wait(),
        })
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pending({})", self.name)
    }
}

/// A way in which the host can make a call invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invalid {
    /// The command's duration is a word.
    BadDuration,
    /// The command's choice is none of those allowed.
    BadChoice,
    /// An option that the CLI does not have.
    UnknownFlag,
    /// The positional arguments are left out.
    MissingArgument,
    /// The command's last id is one that never existed.
    UnknownId,
}

impl Invalid {
    /// The invalid part of a call contains this word, so a clear error message does too.
    pub const MARK: &str = "fuzzbogus";

    fn name(self) -> &'static str {
        match self {
            Invalid::BadDuration => "bad-duration",
            Invalid::BadChoice => "bad-choice",
            Invalid::UnknownFlag => "unknown-flag",
            Invalid::MissingArgument => "missing-argument",
            Invalid::UnknownId => "unknown-id",
        }
    }
}

/// What a command answered, as it came.
#[derive(Debug)]
pub struct Reply {
    name: String,
    number: usize,
    reply: host::Reply,
}

impl Reply {
    /// The JSON document on stdout.
    pub fn fields(&self) -> Fields {
        self.parse(self.reply.json()).unwrap_or_else(|| {
            let label = format!("the reply of `{}` is not JSON", self.name);
            check::fail(
                Failure::composed(Kind::MalformedReply, label),
                "a JSON document",
                self.stdout(),
            )
        })
    }

    /// The exit status of the CLI process, or the one it would have had.
    pub fn process_status(&self) -> Option<i32> {
        self.reply.exit_code()
    }

    /// The CLI's standard output.
    pub fn stdout(&self) -> String {
        self.reply.stdout()
    }

    /// The CLI's standard error.
    pub fn stderr(&self) -> String {
        self.reply.stderr()
    }

    /// What the command downloaded.
    pub fn tree(&self) -> Tree {
        Tree::from_host(self.reply.entries())
    }

    /// The name that the host gave to the sandbox or snapshot that the command created.
    pub fn created_name(&self) -> Option<String> {
        self.reply.created_name()
    }

    /// How long the call took.
    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.reply.duration_ms())
    }

    /// The one file that the command downloaded.
    pub(crate) fn file(&self) -> Vec<u8> {
        let Some(entry) = self.reply.entries().pop() else {
            let label = format!("`{}` succeeds and writes no file", self.name);
            check::fail(
                Failure::composed(Kind::SilentFailure, label),
                "a file",
                self.stdout(),
            );
        };
        entry.content
    }

    fn refusal(&self) -> Option<Refusal> {
        let error = self.parse(self.reply.error())?;
        Some(Refusal::new(
            error,
            self.process_status(),
            self.stderr(),
            self.created_name(),
        ))
    }

    fn parse(&self, json: Option<String>) -> Option<Fields> {
        Some(Fields::new(
            &self.name,
            self.number,
            serde_json::from_str(&json?).ok()?,
        ))
    }
}
