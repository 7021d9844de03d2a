//! The `[quotas]` table: how many of a run's actions each category gives.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, Visitor};

/// How many of a run's actions come from one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub min: usize,
    pub max: Option<usize>,
}

/// The bundled categories, with the letters that start their actions' ids.
const BUNDLED: [(&str, &str, Quota); 7] = [
    ("A", "Execution", Quota::at_least(2)),
    ("B", "Files", Quota::at_least(2)),
    ("C", "Environment", Quota::at_least(1)),
    ("D", "Lifecycle", Quota::at_least(1)),
    ("E", "Checkpoint", Quota::at_least(1)),
    ("F", "Edge", Quota::at_least(1)),
    (
        "G",
        "Snapshot",
        Quota {
            min: 0,
            max: Some(1),
        },
    ),
];

impl Quota {
    const fn at_least(min: usize) -> Self {
        Quota { min, max: None }
    }

    /// A default bound gives way to the one that was written.
    fn with(self, Bounds { min, max }: Bounds) -> Self {
        let min = min.map_or(
            self.min.min(max.map_or(usize::MAX, usize::from)),
            usize::from,
        );
        Quota {
            min,
            max: max.map(usize::from).or(self.max.map(|max| max.max(min))),
        }
    }
}

pub(super) fn defaults() -> BTreeMap<String, Quota> {
    BUNDLED
        .map(|(_, name, quota)| (name.to_owned(), quota))
        .into()
}

/// Reads the table, and lays it over the defaults.
pub(super) fn merged<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, Quota>, D::Error> {
    struct Table;
    impl<'de> Visitor<'de> for Table {
        type Value = BTreeMap<String, Quota>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a [quotas] table with lines such as Files = 3")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Self::Value, A::Error> {
            let (mut quotas, mut written) = (defaults(), Vec::new());
            while let Some((Category(name), Written(bounds))) = table.next_entry()? {
                if written.contains(&name.to_lowercase()) {
                    return Err(Error::custom(format!("{name} has two quotas; keep one")));
                }
                written.push(name.to_lowercase());
                let quota = quotas.entry(name).or_default();
                *quota = quota.with(bounds);
            }
            Ok(quotas)
        }
    }
    input.deserialize_map(Table)
}

/// A bundled category under its proper name, or a plugin's as it was written.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Category(String);

impl TryFrom<String> for Category {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        for (letter, name, _) in BUNDLED {
            match strsim::damerau_levenshtein(&lower, &name.to_lowercase()) {
                distance if distance == 0 || lower.eq_ignore_ascii_case(letter) => {
                    return Ok(Category(name.to_owned()));
                }
                1 => return Err(format!("unknown category `{text}`; did you mean `{name}`?")),
                _ => {}
            }
        }
        Ok(Category(text.trim().to_owned()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Bounds {
    min: Option<u16>,
    max: Option<u16>,
}

/// Bounds as a table, or a bare minimum.
struct Written(Bounds);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Written(Bounds::default()))
    }
}

impl<'de> Visitor<'de> for Written {
    type Value = Written;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a minimum such as 2, or { min = 1, max = 3 }")
    }

    fn visit_i64<E: Error>(self, min: i64) -> Result<Written, E> {
        let min = min
            .try_into()
            .map_err(|_| E::custom(format!("a run cannot have {min} actions")))?;
        Ok(Written(Bounds {
            min: Some(min),
            max: None,
        }))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Written, A::Error> {
        match Bounds::deserialize(MapAccessDeserializer::new(table))? {
            Bounds {
                min: Some(min),
                max: Some(max),
            } if min > max => Err(Error::custom(format!("min ({min}) is above max ({max})"))),
            bounds => Ok(Written(bounds)),
        }
    }
}
