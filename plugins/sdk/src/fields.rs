//! Reads a reply's JSON, turning a missing or mistyped field into a failure of the service.

use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use crate::{Failure, Kind, check};

/// A JSON object from a reply, for fields that the typed records do not cover.
///
/// ```no_run
/// # fn action(sandbox: &fuzz_host_sdk::Sandbox) {
/// let info = sandbox.get().run();
/// let executions: u64 = info.fields().get("executions");
/// let url: Option<String> = info.fields().get("url");
/// # }
/// ```
#[derive(Clone)]
pub struct Fields {
    command: Rc<str>,
    /// The place of its call among those that the action started.
    call: usize,
    value: Value,
}

impl Fields {
    pub(crate) fn new(command: &str, call: usize, value: Value) -> Self {
        Fields {
            command: command.into(),
            call,
            value,
        }
    }

    fn part(&self, value: Value) -> Self {
        Fields {
            command: self.command.clone(),
            call: self.call,
            value,
        }
    }

    pub(crate) fn call(&self) -> usize {
        self.call
    }

    /// The field at `path`, such as `runtime.name`. Unless `T` is an `Option`, a missing one ends
    /// the step as a malformed reply.
    pub fn get<T: Field>(&self, path: &str) -> T {
        let value = path.split('.').fold(&self.value, |value, key| &value[key]);
        T::read(self.part(value.clone())).unwrap_or_else(|| {
            let label = format!("the reply of `{}` has no valid `{path}`", self.command);
            let expected = format_args!("a reply with `{path}`");
            check::fail(
                Failure::composed(Kind::MalformedReply, label),
                expected,
                &self.value,
            )
        })
    }

    /// The whole value.
    pub fn json(&self) -> &Value {
        &self.value
    }

    /// The command that gave the reply, such as `fs ls`.
    pub fn command(&self) -> &str {
        &self.command
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        self.command == other.command && self.value == other.value
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.value)
    }
}

/// A type that a field can be read as.
pub trait Field: Sized {
    /// `None` if the value is not of this type.
    fn read(found: Fields) -> Option<Self>;
}

impl Field for Fields {
    fn read(found: Fields) -> Option<Self> {
        found.value.is_object().then_some(found)
    }
}

impl Field for String {
    fn read(found: Fields) -> Option<Self> {
        found.value.as_str().map(str::to_owned)
    }
}

impl Field for bool {
    fn read(found: Fields) -> Option<Self> {
        found.value.as_bool()
    }
}

impl Field for u64 {
    fn read(found: Fields) -> Option<Self> {
        found.value.as_u64()
    }
}

impl Field for i64 {
    fn read(found: Fields) -> Option<Self> {
        found.value.as_i64()
    }
}

impl Field for f64 {
    fn read(found: Fields) -> Option<Self> {
        found.value.as_f64()
    }
}

impl<T: Field> Field for Option<T> {
    fn read(found: Fields) -> Option<Self> {
        if found.value.is_null() {
            Some(None)
        } else {
            T::read(found).map(Some)
        }
    }
}

impl<T: Field> Field for Vec<T> {
    fn read(found: Fields) -> Option<Self> {
        let items = found.value.as_array()?.iter();
        items
            .map(|item| T::read(found.part(item.clone())))
            .collect()
    }
}
