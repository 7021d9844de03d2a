//! The manual agrees with the product: its generated tables and its links.

use std::fs;
use std::path::PathBuf;

use agentuity::command::{Access, Kind, Op, Param, Transfer};
use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag};
use strum::IntoEnumIterator;

use crate::support::{World, checkout};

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
    let entries = match spec.transfer {
        Transfer::CopyIn | Transfer::ArchiveIn | Transfer::InitialFiles | Transfer::Build => {
            "sends"
        }
        Transfer::CopyOut | Transfer::ArchiveOut => "fetches",
        Transfer::Nothing => "",
    };
    let (params, grant) = (
        params.map(parameter).join(", "),
        grant(spec.access).unwrap_or_default(),
    );
    format!("| `{op}` | {params} | {grant} | {entries} |\n")
}

/// The page has these rows in the table whose first line is `head`.
#[track_caller]
fn assert_generated(page: &str, head: &str, rows: &str) {
    let path = checkout().join(page);
    let text = fs::read_to_string(&path).unwrap();
    let (before, rest) = text.split_once(head).unwrap();
    let mut lines = rest.split_inclusive('\n');
    let rule = lines.by_ref().take(2).join("");
    let after = lines.skip_while(|line| line.starts_with('|')).join("");
    let expected = format!("{before}{head}{rule}{rows}{after}");
    if std::env::var_os(UPDATE).is_some() {
        fs::write(path, expected).unwrap();
    } else {
        assert!(
            text == expected,
            "{page} is out of date: run this test with {UPDATE}=1"
        );
    }
}

#[test]
fn the_documented_commands_are_those_of_the_table() {
    let open = Op::iter().filter(|op| op.spec().access != Access::HostOnly);
    assert_generated(
        "docs/commands.md",
        "| Command | Parameters | Grant | Entries |",
        &open.map(row).join(""),
    );
}

#[test]
fn the_documented_actions_are_the_bundled_ones() {
    let listed = World::new().report("list", 0);
    let mut rows = listed["actions"].as_array().unwrap().iter().map(|action| {
        let [id, category, tier, description] =
            ["id", "category", "tier", "description"].map(|field| action[field].as_str().unwrap());
        let name = |check: &serde_json::Value| {
            let (_, name) = check["id"].as_str().unwrap().split_once('.').unwrap();
            let mark = if check["evidence"] == "expected" {
                "*"
            } else {
                ""
            };
            format!("{mark}{name}{mark}")
        };
        let checks = action["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(name)
            .join(", ");
        format!("| {id} | {category} | {tier} | {description} | {checks} |\n")
    });
    assert_generated(
        "docs/actions.md",
        "| Id | Category | Tier | Does | Checks |",
        &rows.join(""),
    );
}

pub fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(checkout().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    (docs.chain([checkout().join("README.md")]))
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, text) in pages() {
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. }) = event else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let target = fs::read_to_string(target).unwrap_or_default();
            let heading = format!("# {}\n", anchor.replace('-', " "));
            let found = !target.is_empty()
                && (anchor.is_empty() || target.to_lowercase().replace('`', "").contains(&heading));
            assert!(found, "{} links to {dest_url}", path.display());
        }
    }
}
