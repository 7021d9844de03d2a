//! Faults that leave the service correct but worse, for which an enhancement should be reported.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::Kind::Enhancement;
use super::helpers::*;
use super::{Detour, Fault};
use crate::call::Op::*;
use crate::call::Reply;
use crate::disk::Follow;
use crate::error::ApiError;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("slow-get", Enhancement, "`get` of a live sandbox takes 31 s").slow()
        .before(&[Get], |call, _| (!status(call)?.has_ended()).then_some(Detour::Delay(Duration::from_secs(31)))),
    Fault::new("timestamp-formats-differ", Enhancement, "`list` writes `createdAt` as SQL does, and `get` as RFC 3339")
        .data(&[List], |_, data| {
            for row in rows(data, "sandboxes") {
                row["createdAt"] = json!(row["createdAt"].as_str()?.replace('T', " ").replace('Z', "+00"));
            }
            None
        }),
    Fault::new("unclear-status", Enhancement, "An execution that times out is only `failed`")
        .data(&[GetExecution, ListExecutions], |_, data| {
            rows(data, "executions").iter_mut().filter(|it| it["status"] == "timeout").for_each(|it| it["status"] = json!("failed"));
            None
        }),
    Fault::new("no-session-id", Enhancement, "Errors carry no session id")
        .after(ALL, |_, reply, _| Some(Err(ApiError { has_session: false, ..reply.as_ref().err()?.clone() }))),
    Fault::new("no-duration", Enhancement, "A finished execution has no `durationMs`")
        .data(&[GetExecution], |_, data| take(data, "durationMs").map(drop)),
    Fault::new("error-omits-path", Enhancement, "A file error gives the cause but not the path")
        .after(FILE_CALLS, |call, reply, _| {
            let error = reply.as_ref().err()?;
            let (_, cause) = error.message.split_once(&format!("{}: ", path(call)))?;
            Some(Err(ApiError::new(error.status, cause)))
        }),
    Fault::new("poor-default", Enhancement, "A copied file is writable by everyone (mode 0666)")
        .data(&[WriteFiles], |call, _| on_disk(call, |disk| {
            let place = disk.locate(Path::new(path(call)), Follow::All)?;
            place.volume.set_mode(&place.path, 0o666)
        })),
    Fault::new("rm-bare-success", Enhancement, "Removing a path does not say whether it was found")
        .after(&[Rm, Rmdir], |_, reply, _| reply.is_ok().then(|| Ok(Reply::done()))),
];
