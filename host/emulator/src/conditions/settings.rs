//! Reads what `--conditions` was given.

use std::collections::BTreeMap;

use strum::{EnumIter, EnumMessage, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::support::unknown_name;

const CLOUD: &str = "cloud";

/// Keeps every scaled time far from overflowing.
const LARGEST: f64 = 1e6;
const SLOWEST: f64 = 0.001;

/// Each doc comment is the description that `--list` prints. N is the number after `=`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumIter,
    EnumMessage,
    EnumString,
    IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Condition {
    /// Create takes 1.2 s, pause 14.7 s and resume 3.5 s, each times N [1]
    Delays,
    /// A request takes from 40% to all of N milliseconds [200]
    Latency,
    /// N% of requests get a bare 502 or 503, a third of them after taking effect [0.5]
    StrayErrors,
    /// N% of requests start a restart, with 503 for 3 s [0.03]
    Restarts,
    /// Requests beyond N a second get 429 with Retry-After [100]
    RateLimit,
    /// Listings and the main API are from half to all of N seconds behind [2]
    Lag,
    /// N% of output streams come 0.7 s late [10]
    LateStreams,
    /// Creating more than N live sandboxes answers 402 [48]
    Quota,
    /// Decides what is left to chance [the job's seed, or 0]
    Seed,
    /// All of these times pass N times as fast [1]
    Speed,
}

impl Condition {
    /// `None` for what only tunes the others, and so is no part of `cloud`.
    fn usual(self) -> Option<f64> {
        match self {
            Self::Delays => Some(1.0),
            Self::Latency => Some(200.0),
            Self::StrayErrors => Some(0.5),
            Self::Restarts => Some(0.03),
            Self::RateLimit => Some(100.0),
            Self::Lag => Some(2.0),
            Self::LateStreams => Some(10.0),
            Self::Quota => Some(48.0),
            Self::Seed | Self::Speed => None,
        }
    }
}

/// The names and descriptions of all that `--conditions` takes.
pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    let each = Condition::iter().map(|it| (it.into(), it.get_documentation().unwrap_or_default()));
    [(
        CLOUD,
        "All of the following. Any can be given alone, or as NAME=N",
    )]
    .into_iter()
    .chain(each)
}

/// The conditions that are switched on, each with its number.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings(BTreeMap<Condition, f64>);

impl Settings {
    /// A number that is given holds wherever `cloud` stands in the list.
    pub fn parse<S: AsRef<str>>(words: &[S]) -> Result<Self, String> {
        let mut numbers = BTreeMap::new();
        for word in words.iter().map(|word| word.as_ref().trim().to_lowercase()) {
            if word == CLOUD {
                for (condition, usual) in Condition::iter().filter_map(|it| Some((it, it.usual()?)))
                {
                    numbers.entry(condition).or_insert(usual);
                }
                continue;
            }
            let (name, given) = word
                .split_once('=')
                .map_or((&*word, None), |(name, it)| (name, Some(it)));
            let condition: Condition = (name.parse())
                .map_err(|_| unknown_name("condition", name, catalogue().map(|it| it.0)))?;
            let range = match condition {
                Condition::Seed => 0.0..=f64::from(u32::MAX),
                Condition::Speed => SLOWEST..=LARGEST,
                _ => 0.0..=LARGEST,
            };
            let number = given.map_or(condition.usual(), |it| it.parse().ok());
            let number = number.filter(|it| range.contains(it)).ok_or_else(|| {
                format!(
                    "write `{name}=N`, where N is a number from {} to {} with no unit",
                    range.start(),
                    range.end()
                )
            })?;
            numbers.insert(condition, number);
        }
        Ok(Settings(numbers))
    }

    pub(super) fn get(&self, condition: Condition) -> Option<f64> {
        self.0.get(&condition).copied()
    }

    pub(super) fn speed(&self) -> f64 {
        self.get(Condition::Speed).unwrap_or(1.0)
    }

    /// How long the service takes, as a share of the real one's time: for each request, and for
    /// creating, pausing and resuming.
    pub fn slowness(&self) -> (f64, f64) {
        let share =
            |it: Condition| self.get(it).unwrap_or(0.0) / it.usual().unwrap_or(1.0) / self.speed();
        (share(Condition::Latency), share(Condition::Delays))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_given_number_beats_that_of_cloud_and_a_bad_one_is_refused() {
        for words in [["cloud", "lag=0.3"], ["Lag=0.3", "cloud"]] {
            let settings = Settings::parse(&words).unwrap();
            assert_eq!(settings.get(Condition::Lag), Some(0.3));
            assert_eq!(settings.get(Condition::Latency), Some(200.0));
        }
        assert_eq!(
            Settings::parse(&["lag"]).unwrap().get(Condition::Latency),
            None
        );
        for word in ["lag=2s", "lag=-1", "lag=nan", "speed", "speed=0"] {
            assert!(
                Settings::parse(&[word])
                    .unwrap_err()
                    .contains("is a number from"),
                "{word}"
            );
        }
        assert!(Settings::parse(&["clod"]).unwrap_err().contains("`cloud`"));
    }
}
