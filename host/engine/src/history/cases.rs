//! Chooses the cases with which a bug is retested, from all that jobs have met it with.

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::Token;
use crate::record::Entry;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct RetestCase {
    token: String,
    is_confirmed: bool,
    plugin_sha256: String,
    at: Timestamp,
}

/// A later case may show another part of the bug, so it never takes the place of the main one.
#[derive(Serialize, Deserialize)]
pub(super) struct KeptCases {
    /// The first that was confirmed, or else the first.
    #[serde(default)]
    main: Option<RetestCase>,
    /// It goes on where a plugin has changed so that the main one no longer fits.
    #[serde(flatten)]
    latest: RetestCase,
}

impl RetestCase {
    pub fn of(entry: &Entry) -> Self {
        let finding = &entry.finding;
        RetestCase {
            token: Token::new(finding, &entry.job).encode(),
            is_confirmed: finding.triage.as_ref().is_some_and(|it| it.reproduced > 0),
            plugin_sha256: finding.action.sha256.clone(),
            at: entry.job.started_at,
        }
    }

    fn replaces_main(&self, kept: &RetestCase) -> bool {
        (self.is_confirmed, kept.at) > (kept.is_confirmed, self.at)
    }

    /// A shrunk case is quicker than one as it was met, until its plugin changes and its draws may no longer fit.
    fn replaces_latest(&self, kept: &RetestCase) -> bool {
        match self.plugin_sha256 == kept.plugin_sha256 {
            true => self.is_confirmed && (!kept.is_confirmed || self.at > kept.at),
            false => self.at > kept.at,
        }
    }
}

impl KeptCases {
    /// The cases to keep from now on, unless `case` is not among them.
    pub fn with(kept: Option<KeptCases>, case: &RetestCase) -> Option<KeptCases> {
        let (mut main, mut latest) = match kept {
            Some(KeptCases { main, latest }) => (main.unwrap_or_else(|| latest.clone()), latest),
            None => (case.clone(), case.clone()),
        };
        if case.replaces_main(&main) {
            main.clone_from(case);
        }
        if case.replaces_latest(&latest) {
            latest.clone_from(case);
        }
        (main == *case || latest == *case).then_some(KeptCases {
            main: Some(main),
            latest,
        })
    }

    /// The main one comes first.
    pub fn tokens(&self) -> impl Iterator<Item = Token> {
        let all = self.main.iter().chain([&self.latest]);
        all.map(|it| &it.token)
            .dedup()
            .filter_map(|it| it.parse().ok())
    }
}
