//! The `cli` driver with real CLIs: their schemas, and archives that try to escape.

use std::collections::BTreeSet;
use std::fs;

use agentuity::command::{Op, Place, Transfer};
use agentuity::driver::{CliDriver, Driver, schema_mismatches};
use axum::response::IntoResponse;
use regex::Regex;
use serde_json::Value;
use strum::IntoEnumIterator;
use tempfile::TempDir;

use crate::fast::drivers::cli::{Fake, OPTIONS, tree_download};
use crate::support::mock::Mock;
use crate::support::{Finish, World, apply, async_test, real_cli};

#[apply(async_test!)]
async fn the_real_cli_unpacks_nothing_outside_its_folder() {
    let outside = TempDir::new().unwrap();
    let victim = outside.path().join("victim");
    fs::write(&victim, "untouched").unwrap();
    let climb = format!(
        "{}{}",
        "../".repeat(8),
        victim.strip_prefix("/").unwrap().display()
    );
    let (folder, victim_path) = (outside.path().to_str().unwrap(), victim.to_str().unwrap());
    let archives: [&[(tar::EntryType, &str, &str)]; 3] = [
        &[(tar::EntryType::Regular, &climb, "")],
        &[
            (tar::EntryType::Symlink, "out", folder),
            (tar::EntryType::Regular, "out/victim", ""),
        ],
        &[
            (tar::EntryType::Link, "twin", victim_path),
            (tar::EntryType::Link, "other", &climb),
        ],
    ];
    for members in archives {
        let mut tar = tar::Builder::new(Vec::new());
        for &(kind, path, target) in members {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(0);
            header.set_cksum();
            tar.append(&header, &[][..]).unwrap();
        }
        let archive = tar.into_inner().unwrap();
        let mock = Mock::start(move |_, _| archive.clone().into_response()).await;
        let driver = CliDriver::start(
            Some(real_cli("2.0.21").as_ref()),
            mock.environment(),
            OPTIONS,
        )
        .await;
        let reply = driver.unwrap().call(&tree_download()).await;
        assert_eq!(mock.requests("/fs/download/sbx_1").len(), 1, "{reply:?}");
        assert!(
            reply
                .entries
                .iter()
                .all(|entry| entry.content != b"untouched")
        );
        assert_eq!(fs::read_to_string(&victim).unwrap(), "untouched");
    }
}

#[apply(async_test!)]
async fn the_table_matches_the_schema_of_each_supported_cli() {
    for version in ["1.0.54", "1.0.64", "2.0.21"] {
        let mock = Mock::start(|_, _| ().into_response()).await;
        let driver = CliDriver::start(
            Some(real_cli(version).as_ref()),
            mock.environment(),
            OPTIONS,
        )
        .await
        .unwrap();
        assert_eq!(driver.version().to_string(), version);
        assert_eq!(
            schema_mismatches(&driver).await.unwrap(),
            [""; 0],
            "{version}"
        );
    }
}

#[apply(async_test!)]
async fn a_renamed_command_or_option_is_a_mismatch() {
    let renames =
        r#"s/"name": "mkdir"/"name": "makedir"/; s/"name": "idleTimeout"/"name": "idle"/"#;
    let fake = Fake::new(&format!(
        "'{}' \"$@\" | sed '{renames}'",
        real_cli("2.0.21")
    ));
    let expected = [
        "`agentuity cloud sandbox create` has no `--idle-timeout`",
        "`agentuity cloud sandbox fs mkdir` is missing, perhaps renamed",
    ];
    assert_eq!(
        schema_mismatches(&fake.start().await).await.unwrap(),
        expected
    );
}

/// Each command under `cloud sandbox`, as its words, and each of its options after them.
fn surface(command: &Value, words: &str, all: &mut BTreeSet<String>) {
    let items = |key: &str| command[key].as_array().into_iter().flatten();
    for subcommand in items("subcommands") {
        surface(
            subcommand,
            &format!("{words} {}", subcommand["name"].as_str().unwrap()),
            all,
        );
    }
    if items("subcommands").next().is_none() {
        let dashed = |name: &str| {
            Regex::new("[A-Z]")
                .unwrap()
                .replace_all(name, "-$0")
                .to_lowercase()
        };
        all.insert(words.trim().to_owned());
        all.extend(items("options").map(|it| {
            format!(
                "{} --{}",
                words.trim(),
                dashed(it["name"].as_str().unwrap())
            )
        }));
    }
}

#[test]
fn all_of_the_clis_schema_has_a_row_in_the_table_or_a_reason_in_the_manual() {
    let schema = World::new()
        .program(&real_cli("2.0.21"))
        .arg("--help=json")
        .finish()
        .exits(0)
        .json();
    let named = |list: &Value, name: &str| {
        list.as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
            .clone()
    };
    let mut left = BTreeSet::new();
    surface(
        &named(
            &named(&schema["commands"], "cloud")["subcommands"],
            "sandbox",
        ),
        "",
        &mut left,
    );
    assert!(left.len() > 100);

    for spec in Op::iter().map(Op::spec) {
        let words = spec.words.trim_start_matches("cloud sandbox ");
        let options = spec
            .params
            .iter()
            .filter(|it| it.place == Place::Option)
            .map(|it| it.name);
        let by_the_host = spec
            .always
            .iter()
            .copied()
            .chain(spec.deletes.map(|_| "confirm"));
        let files =
            matches!(spec.transfer, Transfer::InitialFiles | Transfer::Build).then_some("file");
        for option in options.chain(by_the_host).chain(files).chain(["org-id"]) {
            left.remove(&format!("{words} --{option}"));
        }
        left.remove(words);
    }

    let page = include_str!("../../../../docs/commands.md");
    let table = page
        .split_once("| Left out | Because |")
        .unwrap()
        .1
        .lines()
        .skip(2)
        .take_while(|it| it.starts_with('|'));
    for name in table.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)) {
        let before = left.len();
        left.retain(|it| {
            !(it == name
                || it.ends_with(&format!(" {name}"))
                || it.starts_with(&format!("{name} --")))
        });
        assert!(left.len() < before, "`{name}` needs no reason");
    }
    assert_eq!(left, BTreeSet::new());
}
