//! What must hold of the fields of a record.
//!
//! A field that the schema makes optional may be missing. One that is there must be true.

use fuzz_host_sdk::{Failure, Fields, Kind, Sandbox, check};
use serde_json::Value;

use crate::command;

pub fn wrong(record: &Fields, field: &str) -> Failure {
    Failure::composed(
        Kind::InconsistentState,
        format!("`{}` gives a wrong `{field}`", record.command()),
    )
}

fn at<'a>(record: &'a Fields, field: &str) -> &'a Value {
    field
        .split('.')
        .fold(record.json(), |value, key| &value[key])
}

/// The field, a path with dots, has this value.
pub fn is(record: &Fields, field: &str, right: impl Into<Value>) {
    let (value, right) = (at(record, field), right.into());
    check::that(
        wrong(record, field),
        value.is_null() || right.is_null() || *value == right,
        &right,
        format_args!("{value}"),
    );
}

/// Two views of one thing say the same of these fields.
pub fn agree(record: &Fields, other: &Fields, fields: &[&str]) {
    fields
        .iter()
        .for_each(|field| is(record, field, at(other, field).clone()));
}

/// The year inside the sandbox. Only years are compared, so that no clock or time zone matters.
pub fn year(sandbox: &Sandbox) -> i32 {
    let printed = command::read(sandbox, "date +%Y");
    (printed.trim().parse()).unwrap_or_else(|_| check::fail(command::ALTERED, "a year", &printed))
}

/// These fields hold times within a year of `year`.
pub fn is_recent(record: &Fields, fields: &[&str], year: i32) {
    for field in fields {
        let time = at(record, field).as_str();
        let is_near = |time: &str| {
            time.get(..4)
                .and_then(|it| it.parse::<i32>().ok())
                .is_some_and(|it| it.abs_diff(year) <= 1)
        };
        check::that(
            wrong(record, field),
            time.is_none_or(is_near),
            format_args!("a time in {year}"),
            time,
        );
    }
}
