//! A bug's case as one word, so that a task carries all that another machine needs to repeat it.

use std::io::Read;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use serde::{Deserialize, Serialize};

use super::{Case, Finding};
use crate::plan::Seed;

const PREFIX: &str = "case1.";

/// Far above any real case, so that a crafted token cannot fill memory.
const MAX_UNPACKED_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub label: String,
    pub seed: Seed,
    pub cli_version: Option<String>,
    pub intermittent: bool,
    pub case: Case,
}

impl Token {
    /// For the finding's minimal case, where it has one.
    pub fn new(finding: &Finding, cli_version: Option<&str>) -> Self {
        let triage = finding.triage.as_ref();
        Token {
            label: finding.label.clone(),
            seed: finding.seed,
            cli_version: cli_version.map(str::to_owned),
            intermittent: triage.is_some_and(|triage| triage.intermittent()),
            case: triage
                .and_then(|triage| triage.minimal.as_ref())
                .map_or(&finding.case, |minimal| &minimal.case)
                .clone(),
        }
    }

    pub fn encode(&self) -> String {
        let json = serde_json::to_vec(self).expect("a token is plain data");
        let mut packed = Vec::new();
        ZlibEncoder::new(&json[..], Compression::best())
            .read_to_end(&mut packed)
            .expect("memory does not fail");
        format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(packed))
    }
}

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let body = text.trim().strip_prefix(PREFIX).ok_or(format!(
            "a case starts with `{PREFIX}`; copy it from the task"
        ))?;
        let packed = BASE64_URL_SAFE_NO_PAD.decode(body).ok();
        packed
            .and_then(|packed| {
                serde_json::from_reader(ZlibDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES)).ok()
            })
            .ok_or("the case is damaged or cut short; copy all of it from the task".to_owned())
    }
}
