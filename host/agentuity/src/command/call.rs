//! One command with its values, ready for a driver.

use std::time::Duration;

use super::{Drivers, Entry, Invalid, Kind, Op, Place, build};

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

    #[must_use]
    pub fn with_optional(self, name: &'static str, value: Option<impl ToString>) -> Self {
        value
            .into_iter()
            .fold(self, |call, value| call.with(name, value))
    }

    #[must_use]
    pub fn within(self, deadline: Duration) -> Self {
        Call { deadline, ..self }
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

    /// Whether a switch is on.
    pub fn has(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    /// How long the caller waits, by a parameter such as `abort-after`.
    pub fn wait(&self, name: &str) -> Option<Duration> {
        humantime::parse_duration(self.get(name)?).ok()
    }

    /// Which drivers can send it.
    pub fn drivers(&self) -> Drivers {
        let spec = self.op.spec();
        let given = spec.params.iter().filter(|it| self.get(it.name).is_some());
        let mut needs = (given.map(|it| it.drivers))
            .chain([spec.drivers])
            .chain(self.has_files_for_the_api().then_some(Drivers::NotCli));
        needs.find(|it| *it != Drivers::All).unwrap_or(Drivers::All)
    }

    /// Refuses a call that could reach a file or a URL other than the one that it names. Both
    /// drivers check every call, whoever made it.
    pub fn check(&self) -> Result<(), String> {
        if let Some(form) = self.invalid.filter(|form| !form.applies_to(self.op)) {
            return Err(format!("`{}` has no invalid form `{form}`", self.op));
        }
        for param in self.op.spec().params {
            for value in self.all(param.name) {
                let fits = match param.kind {
                    // URL parsers resolve these away, which turns a checkpoint's URL into its
                    // sandbox's.
                    Kind::Checkpoint => !matches!(value, "" | "." | ".."),
                    // As an option it travels in the body, and may be `name:tag`.
                    Kind::SnapshotId if param.place == Place::Option => {
                        value.splitn(2, ':').all(is_id)
                    }
                    kind if kind.id_prefix().is_some() || kind == Kind::TaskId => is_id(value),
                    Kind::Pattern => build::stays_inside(value),
                    _ => true,
                };
                if !fits {
                    return Err(format!("{value:?} cannot name a {}", param.name));
                }
            }
        }
        self.check_entries()
    }
}

/// The CLI puts ids into URLs, and before the `:` of a remote path, without escaping them.
pub fn is_id(value: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    !value.is_empty() && value.bytes().all(is_plain)
}
