//! The ways to run a call: through the `agentuity` CLI, through the SDK, or as the HTTP requests that they send.

mod api;
mod archive;
mod cli;
mod environment;
mod output;
mod profile;
mod sdk;

pub use api::{ApiDriver, http_client};
use async_trait::async_trait;
pub use cli::{CliDriver, ScriptRunner, schema_mismatches};
pub use environment::Environment;
pub use sdk::{SdkDriver, typescript};
use semver::Version;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, EnumString, VariantArray, VariantNames};

use crate::command::{Call, Drivers, Ending, Reply, ReplyError, Trouble};
use crate::versions::{Quirks, TESTED};

#[async_trait]
pub trait Driver: Send + Sync {
    /// Runs the call within its deadline. Dropping the future ends the call and its processes.
    async fn call(&self, call: &Call) -> Reply;

    fn capabilities(&self) -> &Capabilities;

    /// The cause of each death of a process that outlives its calls. No reply need show one.
    fn crashes(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    Serialize,
    Display,
    EnumMessage,
    EnumString,
    VariantArray,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum DriverKind {
    /// The real agentuity CLI
    Cli,
    /// The same HTTP requests, sent directly
    Api,
    /// SandboxClient, of the real TypeScript SDK
    Sdk,
}

const ONLY_THE_CLI: &str = "it tests the CLI itself";

/// What a driver says about itself.
#[derive(Debug)]
pub struct Capabilities {
    pub kind: DriverKind,
    /// Whether none of Agentuity's client code is in between, so that a failure is the service's.
    pub is_direct: bool,
    /// Whether each call starts a process, so that calls which test nothing had better go another way.
    pub is_slow: bool,
    /// Whether only the CLI can see its login, which then cannot be taken to another profile.
    pub hides_login: bool,
    pub cli_version: Option<Version>,
    pub sdk_version: Option<Version>,
    pub quirks: Quirks,
}

impl Capabilities {
    pub fn api() -> Self {
        Capabilities {
            kind: DriverKind::Api,
            is_direct: true,
            is_slow: false,
            hides_login: false,
            cli_version: None,
            sdk_version: None,
            quirks: Quirks::default(),
        }
    }

    pub fn cli(version: Version) -> Self {
        Capabilities {
            kind: DriverKind::Cli,
            is_direct: false,
            quirks: Quirks::of(&version),
            is_slow: true,
            cli_version: Some(version),
            ..Capabilities::api()
        }
    }

    pub fn sdk(version: Version) -> Self {
        Capabilities {
            kind: DriverKind::Sdk,
            is_direct: false,
            quirks: Quirks::of_sdk(&version),
            sdk_version: Some(version),
            ..Capabilities::api()
        }
    }

    /// Whether the call has a part for which this driver has no form, and another has.
    pub fn lacks_a_form_for(&self, call: &Call) -> bool {
        call.drivers() == Drivers::NotCli && self.kind == DriverKind::Cli
    }

    /// Whether it is a CLI of a version that fuzz-host has not been tested with.
    pub fn is_untested(&self) -> bool {
        self.cli_version
            .as_ref()
            .is_some_and(|it| !TESTED.contains(it))
    }

    /// Why the driver does not send this call, if it does not.
    pub fn objection(&self, call: &Call) -> Option<String> {
        if call.drivers() == Drivers::CliOnly && self.kind != DriverKind::Cli {
            return Some(ONLY_THE_CLI.to_owned());
        }
        let objection = if self.lacks_a_form_for(call) {
            format!("has no form for this `{}`", call.op)
        } else if self.hides_login && call.get("profile").is_some() {
            "has a login that cannot be taken to another profile".to_owned()
        } else {
            self.quirks.objection(call)?
        };
        Some(format!(
            "agentuity {} {objection}",
            self.cli_version.as_ref()?
        ))
    }
}

/// A call that passes one of these ends as [`Ending::TooLarge`].
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For each of stdout and stderr. `exec` prints its command's output twice.
    pub max_output_bytes: u64,
    /// For what one call downloads, packed and again unpacked.
    pub max_download_bytes: u64,
}

impl Default for Options {
    /// Well above what the bundled actions move, and small enough for many calls at once.
    fn default() -> Self {
        Options {
            max_output_bytes: 32 << 20,
            max_download_bytes: 32 << 20,
        }
    }
}

/// Why a driver cannot be used. Each is one line, with its remedy.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "no CLI found at `{0}`: install it with `bun add -g @agentuity/cli`, or name it with --cli PATH"
    )]
    CliMissing(String),
    #[error(
        "`{path} --version` failed ({cause}): check that it is the agentuity CLI and that `bun` is on PATH"
    )]
    CliBroken { path: String, cause: String },
    #[error(
        "the sdk driver needs bun or Node on PATH: install one, for instance with `npm install --global bun`"
    )]
    NoJavaScript,
    #[error(
        "no SDK found {0}: install it with `npm install @agentuity/server`, and give --sdk node_modules/@agentuity/server"
    )]
    SdkMissing(String),
    #[error(
        "the SDK at `{path}` cannot be loaded ({cause}): install it again with `npm install @agentuity/server`"
    )]
    SdkBroken { path: String, cause: String },
    #[error(
        "no Agentuity login found: run `agentuity auth login` or set AGENTUITY_API_KEY, or try --local"
    )]
    NoLogin,
    #[error("{0} is not an http or https URL: correct or unset it")]
    BadUrl(&'static str),
    #[error("the Agentuity key has characters that no key has: set it again")]
    BadKey,
    #[error("cannot set up a scratch folder ({0}): check TMPDIR and its free space")]
    Scratch(#[source] std::io::Error),
}

/// The reply to a call that must not be sent by any driver.
fn refusal(call: &Call) -> Option<Reply> {
    if !call.region.is_empty() && !environment::is_region(&call.region) {
        let message = format!("Invalid region {:?}", call.region);
        return Some(unsent(Trouble::UnknownRegion, message));
    }
    call.check()
        .err()
        .map(|reason| unsent(Trouble::Machine, reason))
}

fn unsent(trouble: Trouble, message: String) -> Reply {
    Reply {
        error: Some(ReplyError {
            message,
            ..ReplyError::default()
        }),
        trouble: Some(trouble),
        ..Reply::silent(Ending::Exited(1))
    }
}
