//! The Debian packages that a sandbox or a snapshot can depend on.

use serde::Deserialize;
use serde_json::json;

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::jail::programs::PACKAGE;

/// Says which of some packages exist. The CLI asks before it names any.
pub fn check(call: &Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Request {
        packages: Vec<String>,
    }
    let (valid, unknown): (Vec<_>, Vec<_>) = call
        .body::<Request>()?
        .packages
        .into_iter()
        .partition(|it| it == PACKAGE);
    let describe = |name| json!({"package": name, "error": "package not found", "searchUrl": call.service.url});
    let invalid = Vec::from_iter(unknown.iter().map(describe));
    Ok(Reply::data(json!({"valid": valid, "invalid": invalid})))
}

pub fn require_known(packages: &[String]) -> Result<()> {
    match packages.iter().find(|it| *it != PACKAGE) {
        Some(name) => Err(ApiError::invalid(format!(
            "package {name} not found: the emulator has only {PACKAGE}"
        ))),
        None => Ok(()),
    }
}
