//! The probe: an exec on a deleted sandbox must give a clear error.

use std::time::Instant;

use agentuity::command::Op;
use agentuity::{CallError, Client};
use text::secrets::excerpt;

use super::bug::Bug;
use super::deadline::{Deadline, before};
use super::phases::Run;
use crate::judge;
use crate::record::{Event, Probe, StepResult};

const MAX_DETAILS_CHARS: usize = 300;

impl Run<'_> {
    pub async fn probe(&self) {
        let Some(id) = self.outcome.lock().first_id.clone() else {
            return;
        };
        let skip = |details: &str| {
            let (result, details) = (StepResult::Skip, details.to_owned());
            (Probe { result, details }, None)
        };
        let (probe, bug) = if self.sandboxes.inventory.was_left(&id) {
            skip("The sandbox could not be deleted")
        } else {
            let ends_at = self.job.steps.deadline.map(Deadline::for_the_probe);
            let began = Instant::now();
            match before(ends_at, probe(&self.sandboxes.client, &id)).await {
                Some(Ok(probed)) => probed,
                Some(Err(error)) => {
                    self.problem(format!(
                        "the exec on the deleted sandbox could not be judged: {error}"
                    ));
                    skip(&error.message)
                }
                None => {
                    self.object_if_stuck("an exec on the deleted sandbox", began.elapsed());
                    skip("The deadline came")
                }
            }
        };
        self.outcome.lock().first_id = None;
        self.outcome.lock().probe = Some(probe.result);
        self.job.events.emit(Event::Probed {
            run: self.number,
            probe,
        });
        if let Some(bug) = bug {
            let description = "Exec on deleted sandbox returns clean error";
            self.phase_bug(self.in_phase("probe", description, Some(id)), &bug)
                .await;
        }
    }
}

/// An `Err` is a reply that cannot be judged.
pub async fn probe(client: &Client, id: &str) -> Result<(Probe, Option<Bug>), CallError> {
    let call = client
        .prepare(Op::Exec)
        .with("sandbox", id)
        .with("argv", "true");
    let reply = client.send_repeatable(&call).await;
    if reply.trouble.is_some() {
        return Err(CallError::new(&call, &reply));
    }
    let failure = judge::broken_probe(&call, &reply);
    let message = reply.error.as_ref().map_or("", |it| &it.message);
    let (result, details) = match &failure {
        Some(failure) => (StepResult::Fail, failure.actual.clone()),
        None if judge::may_be_gone(&reply) => (StepResult::Pass, message.to_owned()),
        // No source gives the wording, so another refusal is no bug either.
        None => (
            StepResult::Skip,
            format!("The error does not say that the sandbox is gone: {message}"),
        ),
    };
    let details = excerpt(&details, MAX_DETAILS_CHARS);
    let bug = failure.map(|failure| Bug::of_call(client, failure, &call, &reply));
    Ok((Probe { result, details }, bug))
}
