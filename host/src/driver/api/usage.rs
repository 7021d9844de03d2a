//! What the CLI's argument parser refuses before any command starts.

use itertools::Itertools;

use super::fault::Fault;
use crate::command::{BOGUS, Call, Invalid, Kind, Op, Param};

pub(super) fn check(call: &Call) -> Result<(), Fault> {
    if call.invalid == Some(Invalid::UnknownFlag) {
        return Err(Fault::coded(
            "INVALID_OPTION",
            format!("unknown option '--{BOGUS}'"),
        ));
    }
    let are_left_out = call.invalid == Some(Invalid::MissingArgument);
    let params = call.op.spec().params;
    let is_missing =
        |param: &&Param| param.required && (are_left_out || call.get(param.name).is_none());
    if let Some(param) = params.iter().find(is_missing) {
        let message = format!(
            "missing required argument '{}'",
            name_in_cli(call.op, param)
        );
        return Err(Fault::coded("MISSING_ARGUMENT", message));
    }
    if call.op == Op::TaskCreate && call.get("type").is_none() {
        return Err(Fault::validation(
            "Missing required option: --type".to_owned(),
        ));
    }
    for param in params {
        if let Some(flaw) = call
            .all(param.name)
            .find_map(|value| flaw(call.op, param, value))
        {
            return Err(Fault::validation(format!("--{}: {flaw}", param.name)));
        }
    }
    Ok(())
}

fn name_in_cli(op: Op, param: &Param) -> &'static str {
    match (op, param.name) {
        (Op::FsCpIn | Op::FsCpOut, _) => "source",
        (Op::CheckpointCreate, "checkpoint") => "name",
        (_, "sandbox") => "sandboxId",
        (_, "snapshot") => "snapshotId",
        (_, "execution") => "executionId",
        (_, "checkpoint") => "checkpointId",
        (_, "job") => "jobId",
        (_, "argv") => "command",
        (_, "task") => "id",
        (_, name) => name,
    }
}

fn flaw(op: Op, param: &Param, value: &str) -> Option<String> {
    match param.kind {
        Kind::Choice(choices) if !choices.contains(&value) => {
            let choices = choices
                .iter()
                .map(|choice| format!("\"{choice}\""))
                .join("|");
            Some(format!("Invalid option: expected one of {choices}"))
        }
        Kind::Number => {
            let (least, most) = match op {
                Op::JobList => (1.0, 100.0),
                Op::List => (0.0, f64::MAX),
                _ => (f64::MIN, f64::MAX),
            };
            match value
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())
            {
                None => Some("Invalid input: expected number, received NaN".to_owned()),
                Some(number) if number < least => {
                    Some(format!("Too small: expected number to be >={least}"))
                }
                Some(number) if number > most => {
                    Some(format!("Too big: expected number to be <={most}"))
                }
                Some(_) => None,
            }
        }
        _ => None,
    }
}
