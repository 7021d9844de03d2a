//! Finds and reads `fuzz-host.toml`, and says on which line it is wrong.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue, Deserializer};

use super::{Config, parse_duration, parse_list};
use crate::text::suggest;

pub const FILE_NAME: &str = "fuzz-host.toml";

/// Room for tens of thousands of known findings.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The limits that can be zero and still let a plugin run.
const OPTIONAL_ALLOWANCES: [&str; 4] = ["remarks", "log_bytes", "sandboxes", "snapshots"];

/// What is wrong, and at which byte of the file.
struct Mistake {
    offset: usize,
    message: String,
}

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
        let mut config = read(&text).map_err(|Mistake { offset, message }| {
            let line = text
                .bytes()
                .take(offset)
                .filter(|&byte| byte == b'\n')
                .count()
                + 1;
            anyhow!("{}, line {line}: {message}", path.display())
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        // A bare program name is looked up in PATH, as a shell would.
        let cli = config
            .cli
            .as_mut()
            .filter(|cli| cli.components().count() > 1);
        for setting in [cli, config.plugins_dir.as_mut(), config.state_dir.as_mut()]
            .into_iter()
            .flatten()
        {
            *setting = resolve(setting, folder)?;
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

/// Takes UTF-8 and UTF-16, with or without a byte order mark, and any line ending.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn read(text: &str) -> Result<Config, Mistake> {
    let mut document = DeTable::parse(text).map_err(|error| syntax_mistake(&error, text))?;
    let root = document.get_mut();
    normalise_keys(root)?;
    if let Some(DeValue::Table(limits)) = root.get_mut("limits").map(Spanned::get_mut) {
        normalise_keys(limits)?;
        limits
            .iter_mut()
            .try_for_each(|(key, value)| check_limit(key.get_ref(), value))?;
    }
    if let Some(plugins) = root.get_mut("plugins") {
        let DeValue::Table(plugins) = plugins.get_mut() else {
            return Err(Mistake::at(
                plugins,
                "`plugins` holds grants; did you mean `plugins_dir`?",
            ));
        };
        plugins
            .iter_mut()
            .try_for_each(|(file, table)| check_plugin(file, table.get_mut()))?;
    }
    let quotas = root.get("quotas").map(|table| table.span().start);
    let config = Config::deserialize(Deserializer::from(document)).map_err(|error| Mistake {
        offset: error.span().map_or(0, |span| span.start),
        message: explain(error.message()),
    })?;
    let least: usize = config.quotas.values().map(|quota| quota.min).sum();
    match quotas {
        Some(offset) if least > config.count => Err(Mistake {
            offset,
            message: format!(
                "with the defaults, the quotas ask for {least} actions in a run of {}; lower some, or set count = {least}",
                config.count
            ),
        }),
        _ => Ok(config),
    }
}

/// Lets `test-org` and `Test_Org` stand for `test_org`.
fn normalise_keys(table: &mut DeTable) -> Result<(), Mistake> {
    for (mut key, value) in std::mem::take(table) {
        *key.get_mut() = key.get_ref().to_lowercase().replace('-', "_").into();
        if table.contains_key(&key) {
            return Err(Mistake::at(
                &key,
                format!("`{}` is set twice; keep one", key.get_ref()),
            ));
        }
        table.insert(key, value);
    }
    Ok(())
}

/// Refuses a limit that nothing could meet, and reads times as the other settings do.
fn check_limit(key: &str, value: &mut Spanned<DeValue>) -> Result<(), Mistake> {
    let written = match value.get_ref() {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        _ => return Ok(()),
    };
    if key.ends_with("_time") {
        let duration = parse_duration(&written).map_err(|message| Mistake::at(value, message))?;
        *value.get_mut() = DeValue::String(humantime::format_duration(duration).to_string().into());
    }
    let zero = written.contains('0') && !written.contains(|c| matches!(c, '1'..='9'));
    if zero && !OPTIONAL_ALLOWANCES.contains(&key) {
        return Err(Mistake::at(
            value,
            format!(
                "no plugin could run with `{key}` at 0; a limit can be raised, but not switched off"
            ),
        ));
    }
    Ok(())
}

/// Refuses a table that no file could match, and lets its lists be typed as the others can.
fn check_plugin(file: &Spanned<DeString>, table: &mut DeValue) -> Result<(), Mistake> {
    let name = file.get_ref().rsplit('/').next().unwrap_or_default();
    let has_extension = name.to_lowercase().ends_with(".wasm");
    if !has_extension || name != file.get_ref() {
        let extension = if has_extension { "" } else { ".wasm" };
        return Err(Mistake::at(
            file,
            format!("name a plugin by its file, in quotes: [plugins.\"{name}{extension}\"]"),
        ));
    }
    let DeValue::Table(table) = table else {
        return Err(Mistake::at(
            file,
            format!("write [plugins.\"{name}\"], and under it a line such as grants = [\"file\"]"),
        ));
    };
    normalise_keys(table)?;
    for (key, value) in table.iter_mut() {
        let Some(text) = value.get_ref().as_str() else {
            continue;
        };
        match key.get_ref().as_ref() {
            "grants" | "overrides" => {
                let item = |item: String| Spanned::new(value.span(), DeValue::String(item.into()));
                *value.get_mut() = DeValue::Array(parse_list(text).into_iter().map(item).collect());
            }
            "sha256" if !hex::decode(text).is_ok_and(|hash| hash.len() == 32) => {
                return Err(Mistake::at(
                    value,
                    "a SHA-256 has 64 hex digits; `fuzz-host list --format json` shows it",
                ));
            }
            _ => {}
        }
    }
    if let Some(DeValue::Array(grants)) = table.get_mut("grants").map(Spanned::get_mut) {
        for grant in grants.iter_mut() {
            if let DeValue::String(grant) = grant.get_mut() {
                *grant = grant.trim().to_lowercase().replace('_', "-").into();
            }
        }
    }
    Ok(())
}

fn syntax_mistake(error: &toml::de::Error, text: &str) -> Mistake {
    let offset = error.span().map_or(0, |span| span.start);
    let before = &text[..text.floor_char_boundary(offset)];
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..]
        .lines()
        .next()
        .unwrap_or_default();
    let hint = if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes"
    } else if line.contains('\u{a0}') {
        "; the line has a non-breaking space"
    } else if line.contains(['"', '\''])
        || line.starts_with('[')
        || error.message().contains("duplicate")
    {
        ""
    } else {
        r#"; write settings as key = "text", with quotes around all but numbers"#
    };
    Mistake {
        offset,
        message: format!(
            "{}{hint}",
            error
                .message()
                .trim_end_matches(", expected literal string")
        ),
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion.
fn explain(message: &str) -> String {
    for (theirs, ours) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((word, expected)) = message
            .strip_prefix(theirs)
            .and_then(|rest| rest.rsplit_once("`, expected "))
        {
            let names: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
            return format!("unknown {ours} `{word}`; {}", suggest(word, &names));
        }
    }
    message
        .replace(
            "expected parsable string",
            r#"expected a size such as "64MiB""#,
        )
        .replace("expected usize", "expected a whole number")
        .replace("expected u16", "expected a whole number")
}

impl Mistake {
    fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Self {
        Mistake {
            offset: place.span().start,
            message: message.into(),
        }
    }
}
