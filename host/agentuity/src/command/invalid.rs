//! Calls that are made invalid on purpose, to see how they are refused.

use std::borrow::Cow;

use strum::{Display, EnumIter, EnumString};

use super::{Call, Kind, Op, Param, Place};

/// The value that stands in for the valid one.
pub const BOGUS: &str = "fuzzbogus";

/// A way to make a call invalid.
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

impl Invalid {
    /// Whether the command has the part that this form breaks.
    pub fn applies_to(self, op: Op) -> bool {
        self == Invalid::UnknownFlag || self.target(op).is_some()
    }

    /// The parameter that this form replaces or leaves out.
    pub fn target(self, op: Op) -> Option<&'static Param> {
        let mut params = op
            .spec()
            .params
            .iter()
            .filter(|param| matches!(param.place, Place::Positional | Place::Option));
        match self {
            Invalid::BadDuration => params.find(|param| param.kind == Kind::Duration),
            Invalid::BadChoice => params.find(|param| matches!(param.kind, Kind::Choice(_))),
            Invalid::UnknownFlag => None,
            Invalid::MissingArgument => {
                params.find(|param| param.place == Place::Positional && param.required)
            }
            Invalid::UnknownId => params.rfind(|param| param.kind.id_prefix().is_some()),
        }
    }
}

impl Call {
    /// This call with its invalid value in place, if its invalid form has one.
    pub(crate) fn as_sent(&self) -> Cow<'_, Call> {
        let form = self
            .invalid
            .filter(|&form| form != Invalid::MissingArgument);
        let Some(param) = form.and_then(|form| form.target(self.op)) else {
            return Cow::Borrowed(self);
        };
        let prefix = param.kind.id_prefix().unwrap_or_default();
        let mut call = self.clone();
        call.values.retain(|(name, _)| *name != param.name);
        Cow::Owned(call.with(param.name, format!("{prefix}{BOGUS}")))
    }
}
