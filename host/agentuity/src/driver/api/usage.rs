//! What the CLI's argument parser refuses before any command starts.

use itertools::Itertools;

use super::error::CliError;
use crate::command::{BOGUS, Call, Invalid, Kind, Param, Place};

pub(super) fn check(call: &Call) -> Result<(), CliError> {
    if call.invalid == Some(Invalid::UnknownFlag) {
        return Err(CliError::coded(
            "INVALID_OPTION",
            format!("unknown option '--{BOGUS}'"),
        ));
    }
    let are_left_out = call.invalid == Some(Invalid::MissingArgument);
    let params = call.op.spec().params;
    let is_missing =
        |param: &&Param| param.required && (are_left_out || call.get(param.name).is_none());
    if let Some(param) = params.iter().find(is_missing) {
        return Err(match param.place {
            Place::Positional => CliError::coded(
                "MISSING_ARGUMENT",
                format!("missing required argument '{}'", param.cli_name),
            ),
            Place::Option | Place::BuildFile | Place::Caller => {
                CliError::validation(format!("Missing required option: --{}", param.name))
            }
        });
    }
    for param in params {
        if let Some(flaw) = call.all(param.name).find_map(|value| flaw(param, value)) {
            return Err(CliError::validation(format!("--{}: {flaw}", param.name)));
        }
    }
    Ok(())
}

fn flaw(param: &Param, value: &str) -> Option<String> {
    match param.kind {
        Kind::Choice(choices) if !choices.contains(&value) => {
            let choices = choices
                .iter()
                .map(|choice| format!("\"{choice}\""))
                .join("|");
            Some(format!("Invalid option: expected one of {choices}"))
        }
        Kind::Number => {
            let (least, most) = param.range;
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
