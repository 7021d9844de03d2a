//! The cells of one parameter: left out, at its bounds, beyond the usual sizes, and each way to address a thing.

use std::time::Duration;

use agentuity::command::{Call, Cost, Kind, Param, Place};

/// The longest tag that the service documents.
const LONG_BYTES: usize = 128;
const MANY_VALUES: usize = 32;

/// The largest page.
const LARGE: i64 = 100;

/// The longest that a test may let a sandbox live.
const LONG_TIME: Duration = Duration::from_mins(20);

/// Says whether a parameter's values have one property.
type Test = Box<dyn Fn(&[&str]) -> bool>;

pub fn all_of(param: &Param) -> impl Iterator<Item = String> {
    aspects(param).into_iter().map(|(aspect, _)| aspect)
}

pub fn reached_by(call: &Call) -> impl Iterator<Item = String> {
    call.op.spec().params.iter().flat_map(|param| {
        let values: Vec<_> = call.all(param.name).collect();
        aspects(param)
            .into_iter()
            .filter(move |(_, holds)| holds(&values))
            .map(|(aspect, _)| aspect)
    })
}

fn any(holds: impl Fn(&str) -> bool + 'static) -> Test {
    Box::new(move |values| values.iter().any(|it| holds(it)))
}

fn aspects(param: &Param) -> Vec<(String, Test)> {
    let mut all: Vec<(&str, Test)> = Vec::new();
    if !param.required {
        all.extend([
            ("given", any(|_| true)),
            ("left out", Box::new(|values| values.is_empty())),
        ]);
    }
    if param.repeats {
        all.push(("many", Box::new(|values| values.len() >= MANY_VALUES)));
    }
    if let Cost::Size { most, .. } = param.cost {
        all.push(("at its most", any(move |it| it == most)));
    }
    let number = |holds: fn(i64) -> bool| any(move |it| it.parse().is_ok_and(holds));
    let time =
        |holds: fn(Duration) -> bool| any(move |it| humantime::parse_duration(it).is_ok_and(holds));
    match param.kind {
        // The service never sees how long a caller waits.
        Kind::Duration if param.place == Place::Caller => {}
        Kind::Number => all.extend([
            ("small", number(|it| it <= 1)),
            ("large", number(|it| it >= LARGE)),
        ]),
        Kind::Duration => all.extend([
            ("short", time(|it| it.as_millis() <= 1000)),
            ("long", time(|it| it >= LONG_TIME)),
        ]),
        Kind::Choice(choices) => all.extend(
            choices
                .iter()
                .map(|&choice| (choice, any(move |it| it == choice))),
        ),
        Kind::Text
        | Kind::Json
        | Kind::Pattern
        | Kind::Assignment
        | Kind::Argument
        | Kind::RemotePath
        | Kind::NewCheckpoint => {
            all.push(("long", any(|it| it.len() >= LONG_BYTES)));
        }
        Kind::Checkpoint => all.extend([
            ("an id", any(|it| it.starts_with("ckpt_"))),
            ("a name", any(|it| !it.starts_with("ckpt_"))),
        ]),
        Kind::SandboxId => all.push(("a name", any(is_name))),
        Kind::SnapshotId => all.extend([
            ("a name", any(|it| is_name(it) && !it.contains(':'))),
            ("a name and a tag", any(|it| it.contains(':'))),
        ]),
        Kind::ExecutionId
        | Kind::JobId
        | Kind::TaskId
        | Kind::OwnName
        | Kind::Quantity
        | Kind::Switch => {}
    }
    all.into_iter()
        .map(|(aspect, test)| (format!("{} is {aspect}", param.name), test))
        .collect()
}

fn is_name(value: &str) -> bool {
    value.starts_with(crate::cleanup::NAME_PREFIX)
}
