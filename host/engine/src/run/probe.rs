//! The probe: an exec on a deleted sandbox must give a clear error.

use agentuity::command::Op;
use agentuity::{CallError, Client};
use text::secrets::excerpt;

use super::bug::Bug;
use crate::judge;
use crate::record::{Probe, StepResult};

const MAX_DETAILS_CHARS: usize = 300;

pub async fn probe(client: &Client, id: &str) -> (Probe, Option<Bug>) {
    let call = client
        .prepare(Op::Exec)
        .with("sandbox", id)
        .with("argv", "true");
    let reply = client.send_repeatable(&call).await;
    if reply.trouble.is_some() {
        let (result, details) = (StepResult::Skip, CallError::new(&call, &reply).message);
        return (Probe { result, details }, None);
    }
    let failure = judge::broken_probe(&call, &reply);
    let (result, details) = match &failure {
        Some(failure) => (StepResult::Fail, failure.actual.as_str()),
        None => (
            StepResult::Pass,
            reply.error.as_ref().map_or("", |it| &it.message),
        ),
    };
    let details = excerpt(details, MAX_DETAILS_CHARS);
    let bug = failure.map(|failure| Bug::of_call(client, failure, &call, &reply));
    (Probe { result, details }, bug)
}
