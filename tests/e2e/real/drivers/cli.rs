//! The `cli` driver with real CLIs: their schemas, and archives that try to escape.

use std::fs;

use agentuity::driver::{CliDriver, Driver, schema_mismatches};
use axum::response::IntoResponse;
use tempfile::TempDir;

use crate::fast::drivers::cli::{Fake, OPTIONS, tree_download};
use crate::support::mock::Mock;
use crate::support::{apply, async_test, real_cli};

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
