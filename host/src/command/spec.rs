//! The terms in which the command table is written.

use std::fmt;

use semver::Version;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// Something beyond its own sandbox that a plugin must declare and the user must allow.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    Network,
    OrgRead,
    Create,
    File,
}

/// Who may use a command or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Anyone,
    With(Grant),
    HostOnly,
}

/// What outlives a run unless it is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Sandbox,
    Snapshot,
}

/// What a parameter's values are, which tells policy how to vet them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    SandboxId,
    SnapshotId,
    ExecutionId,
    JobId,
    /// A checkpoint's name or id. The CLI puts it into a URL path.
    Checkpoint,
    /// A path inside the sandbox.
    RemotePath,
    /// One argument of a command that runs inside the sandbox.
    Argument,
    /// `NAME=VALUE`.
    Assignment,
    /// A number with a unit, such as `5s`.
    Duration,
    /// An amount of memory, CPU or disk, such as `500Mi`.
    Quantity,
    Number,
    Choice(&'static [&'static str]),
    /// Present with the value `true`, or absent.
    Switch,
    Json,
    Text,
}

impl Kind {
    /// How the service's ids of this kind begin, if the kind is an id.
    pub(crate) fn id_prefix(self) -> Option<&'static str> {
        match self {
            Kind::SandboxId => Some("sbx_"),
            Kind::SnapshotId => Some("snp_"),
            Kind::ExecutionId => Some("exe_"),
            Kind::JobId => Some("job_"),
            _ => None,
        }
    }
}

/// Where a parameter goes on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Positional,
    /// `--name=value`.
    Option,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    pub place: Place,
    pub required: bool,
    pub repeats: bool,
    pub access: Access,
    /// The first CLI known to have it. It only tunes a call, so older ones go without.
    pub since: Release,
}

/// How a command finds its host and its org.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The main API, about the login itself.
    Account,
    /// The main API, with `--org-id`.
    Org,
    /// The only kind that takes `--region`. Also takes `--org-id`.
    NamedRegion,
    /// The region in `AGENTUITY_REGION`, with `--org-id`.
    DefaultRegion,
    /// Region and org are looked up from the sandbox's id.
    Sandbox,
    /// As `Sandbox`, but the look-up itself needs `AGENTUITY_REGION` and `--org-id`.
    SandboxInOrg,
}

/// A version of the CLI, in a form that a constant can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u64, pub u64, pub u64);

impl Release {
    pub const ANY: Release = Release(0, 0, 0);

    pub fn reached_by(self, version: &Version) -> bool {
        Release(version.major, version.minor, version.patch) >= self
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The words after `agentuity`.
    pub words: &'static str,
    pub params: &'static [Param],
    pub access: Access,
    pub creates: Option<Resource>,
    /// Whether a call may carry entries to upload.
    pub uploads: bool,
    pub route: Route,
    /// Whether it takes `--confirm`. The others reject that flag.
    pub confirms: bool,
    /// The first CLI known to have it.
    pub since: Release,
}

impl Spec {
    pub(super) const fn new(words: &'static str, params: &'static [Param]) -> Self {
        Spec {
            words,
            params,
            access: Access::Anyone,
            creates: None,
            uploads: false,
            route: Route::Sandbox,
            confirms: false,
            since: Release::ANY,
        }
    }

    pub(super) const fn via(mut self, route: Route) -> Self {
        self.route = route;
        self
    }

    pub(super) const fn confirmed(mut self) -> Self {
        self.confirms = true;
        self
    }

    pub(super) const fn since(mut self, release: Release) -> Self {
        self.since = release;
        self
    }

    pub fn param(&self, name: &str) -> Option<&'static Param> {
        self.params.iter().find(|param| param.name == name)
    }

    pub(super) const fn needs(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    pub(super) const fn creating(mut self, resource: Resource) -> Self {
        self.creates = Some(resource);
        self.needs(Access::With(Grant::Create))
    }

    pub(super) const fn uploading(mut self) -> Self {
        self.uploads = true;
        self
    }
}

impl Param {
    pub(super) const fn since(mut self, release: Release) -> Self {
        self.since = release;
        self
    }

    pub(super) const fn optional(mut self) -> Self {
        self.required = false;
        self
    }

    pub(super) const fn many(mut self) -> Self {
        self.repeats = true;
        self
    }

    pub(super) const fn needs(mut self, access: Access) -> Self {
        self.access = access;
        self
    }
}

pub(super) const fn arg(name: &'static str, kind: Kind) -> Param {
    Param {
        name,
        kind,
        place: Place::Positional,
        required: true,
        repeats: false,
        access: Access::Anyone,
        since: Release::ANY,
    }
}

pub(super) const fn opt(name: &'static str, kind: Kind) -> Param {
    Param {
        place: Place::Option,
        ..arg(name, kind).optional()
    }
}

pub(super) const fn switch(name: &'static str) -> Param {
    opt(name, Kind::Switch)
}
