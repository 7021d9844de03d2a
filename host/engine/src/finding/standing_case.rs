//! A case that is saved as a file, and runs in every job.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;

use super::Token;

const EXTENSION: &str = "case";

/// Far more than any case that a job has written.
const MAX_FILE_BYTES: u64 = 4 << 20;

pub struct StandingCase {
    /// Its file's.
    pub name: String,
    pub token: Token,
}

impl StandingCase {
    /// Each `*.case` file in the folder, which need not exist. A link that leads nowhere is an error.
    pub fn all_in(folder: &Path) -> Vec<Result<StandingCase>> {
        let entries = match fs::read_dir(folder) {
            Err(error) if crate::files::is_absent(&error) && !folder.is_symlink() => {
                return Vec::new();
            }
            Err(error) => {
                return vec![Err(anyhow!(
                    "cannot read the cases in {}: {error}",
                    folder.display()
                ))];
            }
            Ok(entries) => entries.flatten().map(|it| it.path()),
        };
        let is_case = |path: &PathBuf| {
            path.extension()
                .is_some_and(|it| it.eq_ignore_ascii_case(EXTENSION))
                && !name_of(path).starts_with('.')
        };
        let read = |path: PathBuf| {
            Self::read(&path).with_context(|| format!("cannot use the case {}", path.display()))
        };
        entries.filter(is_case).sorted().map(read).collect()
    }

    fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is over {MAX_FILE_BYTES} bytes"
        );
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // A mail program or an editor may have wrapped the case, or it came with its command.
        let lines = text
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|it| !it.starts_with('#'));
        let word: String = lines.flat_map(str::split_whitespace).collect();
        let token = word
            .trim_start_matches("fuzz-hostreplay--case")
            .parse()
            .map_err(anyhow::Error::msg)?;
        Ok(StandingCase {
            name: name_of(path),
            token,
        })
    }

    /// Writes `name.case`. A file of that name with another case is not replaced.
    pub fn save(folder: &Path, name: &str, token: &Token) -> Result<PathBuf> {
        let path = folder.join(format!("{name}.{EXTENSION}"));
        if path.exists() {
            let is_the_same = Self::read(&path).is_ok_and(|it| it.token == *token);
            ensure!(
                is_the_same,
                "{} holds another case; remove or rename it first",
                path.display()
            );
        } else {
            let content = format!("# {}\n{}\n", text::line(&token.label), token.encode());
            crate::files::replace(&path, content.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(path)
    }
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
