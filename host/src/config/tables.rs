//! Turns the TOML text into a `Config`. Keys and values that are typed loosely, such as `Test-Org`
//! or a list in one string, are first rewritten in place, so that an error keeps its position.

use bytesize::ByteSize;
use engine::limits::Limits;
use engine::permission::Permission;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_aux::serde_introspection::serde_introspect as names_in;
use text::suggest;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::{Config, parse_duration, parse_list, quotas};

/// The limits that can be zero and still let a plugin run.
const MAY_BE_ZERO: [&str; 4] = ["remarks", "log_bytes", "sandboxes", "snapshots"];

pub(super) type Result<T> = std::result::Result<T, Mistake>;

/// What is wrong, and at which byte of the text.
pub(super) struct Mistake {
    pub offset: usize,
    pub message: String,
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Mistake {
            offset: error.span().map_or(0, |span| span.start),
            message: error.message().to_owned(),
        }
    }
}

pub(super) fn refuse<T, U>(place: &Spanned<T>, message: impl Into<String>) -> Result<U> {
    let (offset, message) = (place.span().start, message.into());
    Err(Mistake { offset, message })
}

pub(super) fn read(text: &str) -> Result<Config> {
    let mut document = DeTable::parse(text).map_err(|error| with_hint(error.into(), text))?;
    let root = document.get_mut();
    tidy_keys(root, &[names_in::<Config>(), &["quotas"]].concat())?;
    if let Some(DeValue::Table(limits)) = root.get_mut("limits").map(Spanned::get_mut) {
        tidy_keys(limits, names_in::<Limits>())?;
        for (key, value) in limits.iter_mut() {
            tidy_limit(key.get_ref(), value).or_else(|message| refuse(value, message))?;
        }
    }
    if let Some(plugins) = root.get_mut("plugins") {
        let DeValue::Table(plugins) = plugins.get_mut() else {
            return refuse(
                plugins,
                "`plugins` holds grants; did you mean `plugins_dir`?",
            );
        };
        for (file, table) in plugins.iter_mut() {
            tidy_plugin(file, table.get_mut())?;
        }
    }
    let quotas = root.remove("quotas");
    let mut config = Config::deserialize(document.into_deserializer())?;
    if let Some(table) = quotas {
        quotas::read(&table, text, &mut config)?;
    }
    Ok(config)
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].split('\n').count()
}

/// Names the characters that word processors put in, since they are hard to see.
fn with_hint(mut mistake: Mistake, text: &str) -> Mistake {
    let (before, after) = text.split_at(text.floor_char_boundary(mistake.offset));
    let mut line = before.rsplit('\n').take(1).chain(after.lines().take(1));
    if line.any(|part| part.contains(['“', '”', '‘', '’', '\u{a0}'])) {
        mistake.message += "; use straight quotes and plain spaces";
    }
    mistake
}

/// Lets `test-org` and `Test_Org` stand for `test_org`, and refuses a key that is not `known`.
pub(super) fn tidy_keys(table: &mut DeTable, known: &[&str]) -> Result<()> {
    for (mut key, value) in std::mem::take(table) {
        let name = key.get_ref().to_lowercase().replace('-', "_");
        if !known.contains(&name.as_str()) {
            let advice = suggest(&name, known);
            return refuse(&key, format!("unknown key `{key}`; {advice}"));
        }
        *key.get_mut() = name.into();
        if table.insert(key.clone(), value).is_some() {
            return refuse(&key, format!("`{key}` is set twice; keep one"));
        }
    }
    Ok(())
}

/// Reads a time as the other settings do, and refuses a limit that no plugin could meet.
fn tidy_limit(key: &str, value: &mut Spanned<DeValue>) -> std::result::Result<(), String> {
    let written = match value.get_ref() {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        _ => return Ok(()),
    };
    if key.ends_with("_time") {
        let time = humantime::format_duration(parse_duration(&written)?);
        *value.get_mut() = DeValue::String(time.to_string().into());
    } else if ByteSize::deserialize(value.clone().into_deserializer()).is_err() {
        return Err(format!("`{written}` is not a count, or a size like 64MiB"));
    }
    if !written.contains(|c| matches!(c, '1'..='9')) && !MAY_BE_ZERO.contains(&key) {
        return Err(format!("no plugin could run with `{key}` at 0"));
    }
    Ok(())
}

/// Refuses a table that no file could match, and lets its lists be typed as the others can.
fn tidy_plugin(file: &Spanned<DeString>, table: &mut DeValue) -> Result<()> {
    let name = file.get_ref().to_lowercase();
    let (DeValue::Table(table), true) = (
        table,
        name.to_lowercase().ends_with(".wasm") && !name.contains('/'),
    ) else {
        return refuse(file, r#"write a table for the file: [plugins."x.wasm"]"#);
    };
    tidy_keys(table, names_in::<Permission>())?;
    for (key, value) in table.iter_mut() {
        let Some(text) = value.get_ref().as_str() else {
            continue;
        };
        if key.get_ref() == "first_name" {
            if !text.to_lowercase().ends_with(".wasm") {
                return refuse(
                    value,
                    "write the plugin's first file name, such as old.wasm",
                );
            }
        } else if key.get_ref() != "sha256" {
            let item = |item: String| Spanned::new(value.span(), DeValue::String(item.into()));
            *value.get_mut() = DeValue::Array(parse_list(text).into_iter().map(item).collect());
        } else if !hex::decode(text).is_ok_and(|hash| hash.len() == 32) {
            let message = "a SHA-256 has 64 hex digits; `fuzz-host list --format json` shows it";
            return refuse(value, message);
        }
    }
    if let Some(DeValue::Array(grants)) = table.get_mut("grants").map(Spanned::get_mut) {
        for grant in grants.iter_mut() {
            if let DeValue::String(name) = grant.get_mut() {
                *name = name.trim().to_lowercase().replace('_', "-").into();
            }
        }
    }
    Ok(())
}
