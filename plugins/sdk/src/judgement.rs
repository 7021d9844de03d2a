//! How an assertion judges a reply, which lets a bug's script give a verdict.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Fields;

/// What has to hold of one reply. Give it to [`Failure::judged`](crate::Failure::judged).
///
/// With it, the filed script tells by itself whether the bug is still there. Without it, the script
/// ends in `fuzz-host replay`. It is about the last call that was started, unless [`of`](Self::of)
/// names another.
///
/// ```no_run
/// use fuzz_host_sdk::{Failure, Judgement, Kind, Step, check};
///
/// const WRONG_CODE: Failure = Failure::new(Kind::WrongExitCode, "`false` does not exit with 1");
///
/// fn action(step: &Step) {
///     let output = step.sandbox().exec(["false"]).run();
///     let failure = WRONG_CODE.judged(Judgement::field("exitCode", [1]));
///     check::equal(failure, Some(1), output.exit_code());
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement(Value);

impl Judgement {
    fn new(of: &str, right: impl IntoIterator<Item: Into<Value>>) -> Self {
        Judgement(json!({ "of": of, "one_of": Value::from_iter(right) }))
    }

    fn at(mut self, path: &str) -> Self {
        self.0["path"] = path.split('.').collect();
        self
    }

    /// The call succeeds.
    pub fn succeeds() -> Self {
        Judgement::new("success", [true])
    }

    /// The call fails.
    pub fn is_refused() -> Self {
        Judgement::new("success", [false])
    }

    /// The call is not answered with a 5xx.
    pub fn no_server_error() -> Self {
        Judgement::new("server-error", [false])
    }

    /// The CLI itself exits with this status.
    pub fn exit_status(status: i32) -> Self {
        Judgement::new("exit-status", [status])
    }

    /// The command prints one of these.
    pub fn stdout(texts: impl IntoIterator<Item: Into<Value>>) -> Self {
        Judgement::new("stdout", texts)
    }

    /// A job's log has these lines.
    pub fn log(lines: &[impl AsRef<str>]) -> Self {
        let lines: Vec<&str> = lines.iter().map(AsRef::as_ref).collect();
        Judgement::new("log", [lines.join("\n")])
    }

    /// The one file that is downloaded has these bytes.
    pub fn download(bytes: &[u8]) -> Self {
        Judgement::new("download", [BASE64_STANDARD.encode(bytes)])
    }

    /// The field at `path`, such as `runtime.name`, has one of these values. `None` is a missing one.
    pub fn field(path: &str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        Judgement::new("field", values).at(path)
    }

    /// The array at `path` has this many items.
    pub fn count(path: &str, count: usize) -> Self {
        Judgement::new("count", [count]).at(path)
    }

    /// The array at `path` has one item whose `key` is `value`, and its `field` is one of `values`.
    pub fn item(
        path: &str,
        (key, value): (&str, &str),
        field: &str,
        values: impl IntoIterator<Item: Into<Value>>,
    ) -> Self {
        let mut judgement =
            Judgement::new("items", values.into_iter().map(|it| vec![it.into()])).at(path);
        (
            judgement.0["key"],
            judgement.0["value"],
            judgement.0["field"],
        ) = (key.into(), value.into(), field.into());
        judgement
    }

    /// The array at `path` has one item whose `key` is `value`.
    pub fn listed(path: &str, (key, value): (&str, &str)) -> Self {
        Judgement::item(path, (key, value), key, [value])
    }

    /// The array at `path` has no item whose `key` is `value`.
    pub fn unlisted(path: &str, (key, value): (&str, &str)) -> Self {
        Judgement::item(path, (key, value), key, [""; 0]).or_no_item()
    }

    /// For [`item`](Self::item): it is right too if there is none.
    #[must_use]
    pub fn or_no_item(mut self) -> Self {
        if let Some(right) = self.0["one_of"].as_array_mut() {
            right.push(json!([]));
        }
        self
    }

    /// It is about the reply that these fields are from.
    #[must_use]
    pub fn of(mut self, reply: &Fields) -> Self {
        self.0["call"] = reply.call().into();
        self
    }

    pub(crate) fn json(&self) -> String {
        self.0.to_string()
    }
}
