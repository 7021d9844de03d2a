//! One command with its values, ready for a driver.

use std::time::Duration;

use strum::{Display, EnumIter, EnumString};

use super::Op;

/// How long a call may take unless its maker says otherwise. The CLI retries for 35 s by itself.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(90);

#[derive(Clone, Debug)]
pub struct Call {
    pub op: Op,
    pub org: String,
    pub region: String,
    /// Parameter names from the table with their values, in order.
    pub values: Vec<(&'static str, String)>,
    /// What to upload. A plain `fs cp in` takes one file, whose own path does not matter.
    pub entries: Vec<Entry>,
    pub invalid: Option<Invalid>,
    pub deadline: Duration,
}

impl Call {
    pub fn new(op: Op, org: &str, region: &str) -> Self {
        Call {
            op,
            org: org.to_owned(),
            region: region.to_owned(),
            values: Vec::new(),
            entries: Vec::new(),
            invalid: None,
            deadline: DEFAULT_DEADLINE,
        }
    }

    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        debug_assert!(
            self.op.spec().param(name).is_some(),
            "`{}` has no `{name}`",
            self.op
        );
        self.values.push((name, value.to_string()));
        self
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.values
            .iter()
            .filter(move |(key, _)| *key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn get<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next()
    }

    /// Shell lines that do what this call does, input files included, ready to paste.
    pub fn shell_lines(&self) -> Vec<String> {
        vec![format!("agentuity {}", self.op.spec().words)]
    }
}

/// A file, folder or link, held in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative, with `/` between its parts.
    pub path: String,
    pub kind: EntryKind,
    pub mode: u32,
    /// A file's bytes, or a link's target.
    pub content: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum EntryKind {
    File,
    Directory,
    Symlink,
}

/// A way in which the host spoils a call on purpose. The spoilt part contains `fuzzbogus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Invalid {
    /// The command's duration is a word.
    BadDuration,
    /// The command's choice is none of those allowed.
    BadChoice,
    /// An option that the CLI does not have.
    UnknownFlag,
    /// The positional arguments are left out.
    MissingArgument,
    /// The command's last id (job, execution, snapshot or sandbox) is one that never existed.
    UnknownId,
}
