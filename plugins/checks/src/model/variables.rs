//! The model's variables, and the `env` command.

use std::collections::BTreeMap;

use fuzz_host_sdk::{Call, Failure, Fields, Judgement, Kind, Sandbox, check};

use super::{Cause, SandboxModel, observed};
use crate::command::{held, look, print_variable, sha256};
use crate::errors;

/// A longer value is compared by its hash, so that no output limit can get in the way.
const MAX_PRINTED_BYTES: usize = 1_000;

const ENV: Cause = Cause::plain("`env`");
const WRONG_REPLY: Failure = Failure::new(
    Kind::InconsistentState,
    "the reply of `env` disagrees with what was set",
);

/// For each name, the values that it may have now. `None` is unset.
#[derive(Clone, Debug, Default)]
pub(super) struct Variables(BTreeMap<String, Vec<Option<String>>>);

impl Variables {
    /// Shell words that expand to `=VALUE` for each variable, or to nothing if it is unset.
    pub(super) fn queries(&self) -> Vec<String> {
        let query = |(name, values): (&String, &Vec<Option<String>>)| {
            if is_long(values) {
                format!("\"${{{name}+=$(printf %s \"${name}\" | sha256sum)}}\"")
            } else {
                format!("\"${{{name}+=${name}}}\"")
            }
        };
        self.0.iter().map(query).collect()
    }

    /// Whether all possible values are letters and digits, which no output stream alters.
    pub(super) fn are_plain(&self) -> bool {
        let mut values = self.0.values().flatten().flatten();
        values.all(|value| value.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    }

    /// Each answer to [`queries`](Self::queries) is a possible value, and from now on the only one.
    pub(super) fn compare(&mut self, sandbox: &Sandbox, answers: &[String], cause: Cause) {
        for ((name, values), answer) in self.0.iter_mut().zip(answers) {
            let long = is_long(values);
            let shown = |value: &Option<String>| {
                value.as_ref().map(|value| {
                    if long {
                        format!("{}  -", sha256(value.as_bytes()))
                    } else {
                        value.clone()
                    }
                })
            };
            let actual = answer.strip_prefix('=').map(str::to_owned);
            let fitting = values.iter().find(|value| shown(value) == actual).cloned();
            let [lost, still_set, wrong] = [
                "a variable is lost",
                "a deleted variable is still set",
                "a variable has the wrong value",
            ]
            .map(|what| {
                Failure::composed(Kind::CorruptData, format!("{what} after {}", cause.words))
            });
            let failure = match (&values[0], &actual) {
                (_, None) => &lost,
                (None, _) => &still_set,
                _ => &wrong,
            };
            let state = |value: Option<String>| match value {
                Some(value) if long => format!("{name} has the SHA-256 {value:.12}"),
                Some(value) => format!("{name} is {value:?}"),
                None => format!("{name} is not set"),
            };
            match fitting {
                Some(value) => *values = vec![value],
                None => {
                    if let (Some(value), Some(_), false) =
                        (&values[0], &actual, cause.words == ENV.words)
                    {
                        rule_out_env(sandbox, &format!("{name}_AGAIN"), value);
                    }
                    let printed = values
                        .iter()
                        .map(|it| format!("{}\n", it.as_deref().unwrap_or("unset")));
                    let judgement = look(print_variable(sandbox, name), Judgement::stdout(printed));
                    check::fail(
                        failure.clone().judged(judgement),
                        state(shown(&values[0])),
                        state(actual),
                    )
                }
            }
            [lost, still_set, wrong].into_iter().for_each(held);
        }
    }

    /// Accepts the `earlier` values too. A correct restore may or may not bring back its
    /// checkpoint's variables, and a snapshot may or may not hold any.
    pub(super) fn allow_also(&mut self, earlier: &Variables) {
        for (name, values) in &mut self.0 {
            values.extend(earlier.0.get(name).cloned().unwrap_or_else(|| vec![None]));
        }
    }
}

/// If a plain `env` alters this value too, that is the bug.
fn rule_out_env(sandbox: &Sandbox, name: &str, value: &str) {
    if sandbox
        .set_env([(name, value)])
        .incidental()
        .attempt()
        .is_ok()
    {
        let mut one = Variables([(name.to_owned(), vec![Some(value.to_owned())])].into());
        let seen = observed::read(sandbox, None, &one.queries(), one.are_plain());
        one.compare(sandbox, &seen.values, ENV);
    }
}

fn is_long(values: &[Option<String>]) -> bool {
    values
        .iter()
        .flatten()
        .any(|value| value.len() > MAX_PRINTED_BYTES)
}

impl SandboxModel<'_> {
    /// The names of the variables that have been set or deleted.
    pub fn variables(&self) -> Vec<&str> {
        self.state.variables.0.keys().map(String::as_str).collect()
    }

    /// Sets one variable.
    pub fn set(&mut self, name: &str, value: &str) {
        self.env(&[(name.to_owned(), value.to_owned())], &[]);
    }

    /// Sets some variables and deletes others, in one call.
    pub fn env(&mut self, set: &[(String, String)], delete: &[String]) {
        if !set.is_empty() || !delete.is_empty() {
            let reply = self.env_call(set, delete).run();
            self.env_done(set, delete, &reply);
        }
    }

    /// Like `env`, for names or values that a correct service might refuse.
    pub fn try_env(&mut self, set: &[(String, String)], delete: &[String]) {
        if set.is_empty() && delete.is_empty() {
            return;
        }
        match errors::may_refuse(self.env_call(set, delete), "") {
            Some(reply) => self.env_done(set, delete, &reply),
            None => self.after_refusal(),
        }
    }

    /// Records variables that the sandbox was created with.
    pub fn created_with(&mut self, variables: &[(String, String)]) {
        self.expect(variables, &[]);
        self.set_cause(Cause::plain("`create`"));
    }

    /// Records variables that the caller set itself, in calls that overlapped.
    pub fn set_at_once(&mut self, variables: &[(String, String)]) {
        self.expect(variables, &[]);
        self.set_cause(ENV);
    }

    /// Records variables that were set in another sandbox, and must not appear in this one.
    pub fn never_set(&mut self, names: &[String]) {
        self.expect(&[], names);
        self.set_cause(Cause::plain("`env` in another sandbox"));
    }

    fn env_call(&self, set: &[(String, String)], delete: &[String]) -> Call<Fields> {
        self.sandbox
            .set_env(set.iter().cloned())
            .with_each("delete", delete)
    }

    fn expect(&mut self, set: &[(String, String)], delete: &[String]) {
        let variables = &mut self.state.variables.0;
        variables.extend(
            set.iter()
                .map(|(name, value)| (name.clone(), vec![Some(value.clone())])),
        );
        variables.extend(delete.iter().map(|name| (name.clone(), vec![None])));
    }

    /// The reply need not show every variable, but what it shows of these must be true.
    fn env_done(&mut self, set: &[(String, String)], delete: &[String], reply: &Fields) {
        self.expect(set, delete);
        self.set_cause(ENV);
        let expected = set
            .iter()
            .map(|(name, value)| (name, Some(value)))
            .chain(delete.iter().map(|name| (name, None)));
        for (name, value) in expected {
            let shown: Option<String> = reply.get(name);
            if shown.is_some() && shown.as_ref() != value {
                self.check();
                check::fail(
                    WRONG_REPLY,
                    value.map_or_else(
                        || format!("no {name}"),
                        |value| format!("{name}: {value:?}"),
                    ),
                    format_args!("{name}: {:?}", shown.unwrap_or_default()),
                );
            }
        }
    }
}
