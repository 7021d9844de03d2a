//! Finds and reads `fuzz-host.toml`, and says on which line it is wrong.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use super::Config;
use super::tables::{self, Mistake};

const FILE_NAME: &str = "fuzz-host.toml";

/// Enough for tens of thousands of known findings.
const MAX_FILE_BYTES: u64 = 1 << 20;

impl Config {
    /// Reads the named file, or else `./fuzz-host.toml`, or else gives the defaults.
    pub fn load(explicit: Option<&Path>) -> Result<Config> {
        let path = explicit.unwrap_or(Path::new(FILE_NAME));
        // A link that leads nowhere is an error, or its settings would be dropped in silence.
        if explicit.is_none() && !path.is_symlink() && !path.exists() {
            return Ok(Config::default());
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read the configuration {}", path.display()))?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "{} is over {MAX_FILE_BYTES} bytes, too large for a configuration",
            path.display()
        );
        Config::parse(&bytes, path)
    }

    /// Reads `bytes` as the content of the file at `path`.
    pub(super) fn parse(bytes: &[u8], path: &Path) -> Result<Config> {
        let text = decode(bytes);
        let mut config = tables::read(&text).map_err(|Mistake { offset, message }| {
            let line = tables::line_at(&text, offset);
            anyhow!("{}, line {line}: {message}", path.display())
        })?;
        // A bare program name is looked up in PATH, as a shell would.
        let cli = config.cli.iter_mut().filter(|cli| cli.iter().count() > 1);
        let paths = [
            &mut config.sdk,
            &mut config.plugins_dir,
            &mut config.cases_dir,
            &mut config.state_dir,
            &mut config.metrics_file,
        ];
        for setting in cli.chain(paths.into_iter().flatten()) {
            *setting = resolve(setting, path.parent().unwrap_or(Path::new("")))?;
        }
        config.source = Some(path.to_owned());
        Ok(config)
    }
}

fn resolve(path: &Path, folder: &Path) -> io::Result<PathBuf> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Ok(home.join(rest)),
        _ => std::path::absolute(Path::new(".").join(folder).join(path)),
    }
}

fn decode(bytes: &[u8]) -> String {
    // `decode` obeys a byte order mark. UTF-16 without one shows by the zero byte of its first
    // character, which is ASCII in TOML.
    let (text, ..) = match bytes {
        [_, 0, ..] => UTF_16LE.decode(bytes),
        [0, ..] => UTF_16BE.decode(bytes),
        _ => UTF_8.decode(bytes),
    };
    // Editors may add a second mark, and `echo >>` leaves half a character at the end of UTF-16.
    let text = text.trim_start_matches('\u{feff}');
    let text = text.trim_end_matches('\u{fffd}');
    text.replace("\r\n", "\n").replace('\r', "\n")
}
