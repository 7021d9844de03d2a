//! Compares the command table with the schema that the installed CLI prints of itself.

use anyhow::{Context, anyhow};
use itertools::Itertools;
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::CliDriver;
use crate::command::{Call, Kind, Op, Place, Route, Upload};
use crate::versions::Quirk::{self, Changed};
use crate::versions::Quirks;

#[derive(Deserialize)]
struct Schema {
    commands: Vec<Command>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Command {
    name: String,
    subcommands: Vec<Command>,
    arguments: Vec<Argument>,
    options: Vec<Flag>,
    requires: Requires,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Argument {
    required: bool,
    variadic: bool,
}

#[derive(Deserialize)]
struct Flag {
    /// In camel case.
    name: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requires {
    region: bool,
}

/// One line for each way in which the CLI would not take what the table sends it.
pub async fn schema_mismatches(driver: &CliDriver) -> anyhow::Result<Vec<String>> {
    let lines = differences(driver)
        .await?
        .into_iter()
        .filter_map(|it| it.mismatch());
    Ok(lines.unique().collect())
}

/// The same as quirks, apart from those that its version is known to have.
pub(super) async fn differences(driver: &CliDriver) -> anyhow::Result<Vec<Quirk>> {
    let printed = driver.inquire("--help=json").await;
    let printed = printed.map_err(|cause| anyhow!("`agentuity --help=json` failed: {cause}"))?;
    let schema: Schema =
        serde_json::from_str(&printed).context("`agentuity --help=json` printed no schema")?;
    let known = Quirks::of(&driver.version);
    let ops = Op::iter().filter(|&op| !known.lacks_command(op));
    let of_each = ops.flat_map(|op| match find(&schema.commands, op.spec().words) {
        Some(command) => flaws(op, command, &known),
        None => vec![Changed(op, None, "is missing, perhaps renamed".to_owned())],
    });
    Ok(of_each.collect())
}

/// An alias does not count: the CLI has given an old name to another command before, and
/// `sandbox rm` now deletes the sandbox.
fn find<'a>(commands: &'a [Command], words: &str) -> Option<&'a Command> {
    let (word, rest) = words.split_once(' ').unwrap_or((words, ""));
    let command = commands.iter().find(|command| command.name == word)?;
    match rest {
        "" => Some(command).filter(|command| command.subcommands.is_empty()),
        _ => find(&command.subcommands, rest),
    }
}

fn flaws(op: Op, command: &Command, quirks: &Quirks) -> Vec<Quirk> {
    let spec = op.spec();
    let mut flaws = Vec::new();
    let mut add = |option, how: &str| flaws.push(Changed(op, option, how.to_owned()));

    let options = spec
        .params
        .iter()
        .filter(|param| param.place == Place::Option && !quirks.lacks_option(op, param.name));
    let mut wanted: Vec<_> = options
        .map(|param| (param.name, param.kind == Kind::Switch, param.repeats))
        .collect();
    let mut call = Call::new(op, "", "");
    wanted.extend(spec.deletes.is_some().then_some(("confirm", true, false)));
    wanted.extend((call.upload() == Upload::InitialFiles).then_some(("file", false, true)));
    wanted.extend((call.upload() == Upload::Build).then_some(("file", false, false)));
    wanted.extend(spec.always.iter().map(|&name| (name, true, false)));
    for (name, is_switch, repeats) in wanted {
        let plain = |name: &str| name.replace('-', "").to_lowercase();
        match command
            .options
            .iter()
            .find(|flag| plain(&flag.name) == plain(name))
        {
            None => add(Some(name), &format!("has no `--{name}`")),
            Some(flag)
                if (flag.kind == "boolean", flag.kind == "array") != (is_switch, repeats) =>
            {
                add(
                    Some(name),
                    &format!("takes `--{name}` as another type, {}", flag.kind),
                );
            }
            Some(_) => {}
        }
    }
    let has = |name| command.options.iter().any(|flag| flag.name == name);
    // Beside `--public`, it confirms only that.
    if spec.deletes.is_none() && has("confirm") && !has("public") {
        add(None, "now asks for `--confirm`");
    }
    match (spec.route == Route::NamedRegion, command.requires.region) {
        (true, false) => add(None, "has no `--region`"),
        (false, true) => add(None, "now needs `--region`"),
        _ => {}
    }

    let positionals = || {
        spec.params
            .iter()
            .filter(|param| param.place == Place::Positional)
    };
    call.values = positionals()
        .map(|param| (param.name, String::new()))
        .collect();
    let most = call.positionals().len();
    let least = most - positionals().filter(|param| !param.required).count();
    let needed = command
        .arguments
        .iter()
        .filter(|argument| argument.required)
        .count();
    let takes_a_list = command
        .arguments
        .last()
        .is_some_and(|argument| argument.variadic);
    if needed > least
        || command.arguments.len() < most
        || takes_a_list != positionals().any(|param| param.repeats)
    {
        add(None, "takes other arguments");
    }
    flaws
}
