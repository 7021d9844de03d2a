//! Plugins for tests: built from source once, or written as text.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Finish, LONG_PATIENCE, checkout};

/// The component that a package under plugins/examples or tests/plugins builds to.
pub fn built(package: &str) -> Vec<u8> {
    static FOLDER: LazyLock<PathBuf> =
        LazyLock::new(|| build("build-plugins", &["example", "misbehaving", "every-import"]));
    fs::read(FOLDER.join(format!("{package}.wasm"))).unwrap()
}

/// A folder for `FUZZ_HOST_BUNDLED_DIR`, with the bundled actions as their sources now are.
pub fn bundled_from_source() -> String {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| build("build-bundled", &[]));
    FOLDER.display().to_string()
}

fn build(script: &str, packages: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(script);
    let mut command = Command::new(checkout().join("scripts").join(script));
    command
        .arg(&folder)
        .args(packages)
        .finish_within(LONG_PATIENCE)
        .exits(0);
    folder
}

/// The smallest plugin, with one action whose `id` has four bytes. Each of `parts` is a marker in
/// plugin.wat, and the text to put there.
pub fn minimal(id: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let text = include_str!("../../plugins/wat/plugin.wat").replace("NAME", id);
    let text = parts.iter().fold(text, |text, (marker, part)| {
        text.replace(&format!("(;{marker};)"), part)
    });
    wat::parse_str(text).unwrap()
}

/// The same with an id of two bytes, such as a bundled action's.
pub fn with_short_id(id: &str) -> Vec<u8> {
    // The id's length is at address 12.
    let shorten =
        r#"(func $shorten (i32.store8 $memory (i32.const 12) (i32.const 2))) (start $shorten)"#;
    minimal(&format!("{id}.."), &[("MODULE", shorten)])
}
