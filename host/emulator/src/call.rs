//! The API's operations, one request to it, and the reply.

use std::collections::HashMap;
use std::fs::File;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{ApiError, Result};
use super::process::Process;
use super::sandbox::Sandbox;
use super::service::Service;
use super::stream::Stream;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, strum::EnumString)]
pub enum Op {
    Regions,
    Orgs,
    User,
    Stats,
    Runtimes,
    Create,
    Lookup,
    Get,
    GetStatus,
    List,
    ListRegional,
    Delete,
    Pause,
    Resume,
    SetEnv,
    Events,
    Exec,
    GetExecution,
    ListExecutions,
    CreateJob,
    GetJob,
    ListJobs,
    StopJob,
    ReadStdout,
    ReadStderr,
    CreateInput,
    WriteInput,
    ListFiles,
    ReadFile,
    WriteFiles,
    Mkdir,
    Rm,
    Rmdir,
    Upload,
    Download,
    CreateCheckpoint,
    ListCheckpoints,
    Restore,
    DeleteCheckpoint,
    CreateSnapshot,
    GetSnapshot,
    ListSnapshots,
    TagSnapshot,
    DeleteSnapshot,
    StartBuild,
    UploadBuild,
    FinishBuild,
    CheckPackages,
    ReadPort,
    CreateTask,
    GetTask,
    ListTasks,
    UpdateTask,
    DeleteTask,
    Unknown,
}

impl Op {
    /// Whether it is at a URL that the service hands out, on another host than the API.
    pub fn is_handed_out(self) -> bool {
        matches!(
            self,
            Op::ReadStdout | Op::ReadStderr | Op::UploadBuild | Op::ReadPort
        )
    }
}

#[derive(Clone)]
pub struct Call {
    pub service: Arc<Service>,
    pub op: Op,
    pub authorization: String,
    pub region: String,
    /// The org that the request or its SDK key names, which is one of the user's.
    pub org: Option<String>,
    /// The sandbox in the path, or empty.
    pub sandbox_id: String,
    /// The other id in the path, such as that of a job or snapshot, or empty.
    pub item: String,
    pub query: HashMap<String, String>,
    /// The body, if it is JSON.
    pub json: Value,
    /// The body, if it is an archive.
    pub archive: Bytes,
}

impl Call {
    /// The sandbox in the path, which may have ended.
    pub fn sandbox(&self) -> Result<Arc<Sandbox>> {
        let found = self.service.sandbox(&self.sandbox_id);
        let found = found.filter(|sandbox| self.sees(&sandbox.spec.org));
        found.ok_or_else(|| ApiError::not_found("sandbox", &self.sandbox_id))
    }

    /// The execution or job in the path.
    pub fn process(&self) -> Option<Arc<Process>> {
        self.service.process(&self.item)
    }

    /// The output stream of `process` that this request reads.
    pub fn stream<'a>(&self, process: &'a Process) -> &'a Stream {
        match self.op {
            Op::ReadStdout => &process.stdout,
            _ => &process.stderr,
        }
    }

    /// Whether this request may see what belongs to `org`. One that names no org sees all.
    pub fn sees(&self, org: &str) -> bool {
        self.org.as_deref().is_none_or(|named| named == org)
    }

    /// The org of a request that needs one.
    pub fn required_org(&self) -> Result<&str> {
        match (&self.org, self.service.orgs.as_slice()) {
            (Some(org), _) | (None, [org]) => Ok(org),
            _ => Err(ApiError::invalid(
                "orgId is required, since the user has several organizations",
            )),
        }
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.json)
            .map_err(|error| ApiError::invalid(format!("invalid request body: {error}")))
    }

    /// A query parameter, unless it is missing or empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        let value = self.query.get(name)?;
        (!value.is_empty()).then_some(value)
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.parse()
                .map_err(|_| ApiError::invalid(format!("invalid value {text:?} for {name}")))
        };
        self.text(name).map(parse).transpose()
    }
}

/// Parses a duration such as `1m30s`. Zero means none.
pub fn duration(name: &str, text: Option<&str>) -> Result<Option<Duration>> {
    let Some(text) = text else { return Ok(None) };
    match humantime::parse_duration(text) {
        Ok(parsed) => Ok(Some(parsed).filter(|it| !it.is_zero())),
        Err(_) => Err(ApiError::invalid(format!(
            "invalid {name} {text:?}: expected a duration such as 30s or 5m"
        ))),
    }
}

pub enum Reply {
    Json(Value),
    NoContent,
    File(File),
    Stream(Stream),
    Bytes(Vec<u8>),
}

impl Reply {
    pub fn done() -> Self {
        Self::Json(json!({"success": true}))
    }

    pub fn data(data: Value) -> Self {
        Self::Json(json!({"success": true, "data": data}))
    }
}

/// Drops an object's null fields, since the CLI wants most optional ones absent.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
