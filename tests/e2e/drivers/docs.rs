//! The table in docs/commands.md is generated from the command table.

use std::fs;

use fuzz_host::command::{Access, Kind, Op, Param};
use itertools::Itertools;
use strum::IntoEnumIterator;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
const HEADER: &str = "| Command | Parameters | Grant | Entries |\n|---|---|---|---|\n";
const UPDATE: &str = "UPDATE_DOCS";

fn parameter(param: &Param) -> String {
    let name = format!("`{}`{}", param.name, if param.repeats { "…" } else { "" });
    let name = if param.required {
        format!("**{name}**")
    } else {
        name
    };
    let kind = match param.kind {
        Kind::Choice(choices) => Some(choices.join(", ")),
        Kind::Switch | Kind::Number | Kind::Duration | Kind::Quantity => {
            Some(format!("{:?}", param.kind).to_lowercase())
        }
        Kind::Json => Some("JSON".to_owned()),
        Kind::Assignment => Some("NAME=VALUE".to_owned()),
        _ => None,
    };
    let notes = kind
        .into_iter()
        .chain(grant(param.access).map(|grant| format!("needs {grant}")))
        .join("; ");
    if notes.is_empty() {
        name
    } else {
        format!("{name} ({notes})")
    }
}

fn grant(access: Access) -> Option<String> {
    match access {
        Access::With(grant) => Some(format!("`{grant}`")),
        _ => None,
    }
}

fn row(op: Op) -> String {
    let spec = op.spec();
    let params = spec
        .params
        .iter()
        .filter(|param| param.access != Access::HostOnly);
    let entries = match op {
        _ if spec.uploads => "sends",
        Op::FsCpOut | Op::FsDownload => "fetches",
        _ => "",
    };
    let (params, grant) = (
        params.map(parameter).join(", "),
        grant(spec.access).unwrap_or_default(),
    );
    format!("| `{op}` | {params} | {grant} | {entries} |\n")
}

#[test]
fn the_documented_commands_are_those_of_the_table() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (before, rest) = page.split_once(HEADER).unwrap();
    let after = rest
        .split_inclusive('\n')
        .skip_while(|line| line.starts_with('|'))
        .join("");
    let rows = Op::iter()
        .filter(|op| op.spec().access != Access::HostOnly)
        .map(row)
        .join("");
    let expected = format!("{before}{HEADER}{rows}{after}");
    if std::env::var_os(UPDATE).is_some() {
        fs::write(PAGE, expected).unwrap();
    } else {
        assert!(
            page == expected,
            "docs/commands.md is out of date: run this test with {UPDATE}=1"
        );
    }
}
