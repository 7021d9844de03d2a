//! The packaged crates hold all that they embed. scripts/check-install goes on to install them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Finish, World, checkout};

/// The files in this folder and below it, through links.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn each_crate_is_packaged_with_its_files_and_with_copies_of_those_that_it_links_to() {
    let world = World::new();
    Command::new(env!("CARGO"))
        .args([
            "package",
            "--locked",
            "--no-verify",
            "--allow-dirty",
            "--target-dir",
        ])
        .arg(world.path("target"))
        .current_dir(checkout())
        .finish()
        .exits(0);
    let unpack =
        "mkdir crates; for crate in target/package/*.crate; do tar -xzf $crate -C crates; done";
    world.program("sh").args(["-ec", unpack]).finish().exits(0);

    let host = checkout().join("host");
    let mut packages = BTreeSet::new();
    for file in files(&host) {
        let has_manifest = |folder: &&Path| folder.join("Cargo.toml").exists();
        let root = file.ancestors().find(has_manifest).unwrap();
        let name = root
            .strip_prefix(checkout())
            .unwrap()
            .display()
            .to_string()
            .replace('/', "-");
        let package = world.path(&format!("crates/fuzz-{name}-{}", env!("CARGO_PKG_VERSION")));
        let copy = package.join(file.strip_prefix(root).unwrap());
        // Cargo rewrites the manifests.
        if !file.ends_with("Cargo.toml") {
            let is_same = !copy.is_symlink() && fs::read(&copy).ok() == fs::read(&file).ok();
            assert!(is_same, "{} is not in its package", file.display());
        }
        packages.insert(package);
    }
    assert_eq!(
        packages.len(),
        fs::read_dir(world.path("crates")).unwrap().count()
    );
}
