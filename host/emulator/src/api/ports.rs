//! The URL of a sandbox that has a port.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use crate::behaviour::Behaviours;
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::process::{Capture, Process, Role};
use crate::sandbox::Sandbox;

/// Only a command of the sandbox is in its network, so one makes the request.
const RELAY: &str = r#"exec 3<>"/dev/tcp/127.0.0.1/$0" && printf 'GET / HTTP/1.0\r\nHost: sandbox\r\n\r\n' >&3 && /bin/cat <&3"#;
const RELAY_TIME: Duration = Duration::from_secs(10);

pub fn url(call: &Call, sandbox: &Sandbox) -> Option<String> {
    sandbox
        .spec
        .port
        .map(|_| format!("{}/ports/{}", call.service.url, sandbox.id))
}

/// The body of the page that the sandbox serves at `/`.
pub async fn read(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    let port = sandbox.spec.port.filter(|_| !sandbox.status().has_ended());
    let port = port.ok_or_else(|| ApiError::not_found("the port of sandbox", &sandbox.id))?;
    if sandbox.status().is_asleep() {
        return Err(sandbox.asleep());
    }
    let argv = ["/bin/bash", "-c", RELAY, &port.to_string()]
        .map(String::from)
        .into();
    let relay = Arc::new(Process::new(
        Role::Exec,
        &sandbox.id,
        argv,
        Capture::default(),
        Behaviours::default(),
    ));
    call.service.start(&sandbox, &relay, Some(RELAY_TIME), None);
    let response = relay.stdout.follow().collect::<Vec<_>>().await.concat();
    match String::from_utf8_lossy(&response).split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => {
            Ok(Reply::Bytes(body.into()))
        }
        _ => Err(ApiError::new(
            502,
            format!("nothing serves a page on port {port}"),
        )),
    }
}
