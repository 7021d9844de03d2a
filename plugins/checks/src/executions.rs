//! What must hold of the service's records of commands.

use fuzz_host_sdk::records::{Execution, Output};
use fuzz_host_sdk::{Failure, Judgement, Kind, Sandbox, check, org, poll};

use crate::listing::{LAG, MAX_PAGE, ignores_limit};

const DISAGREES: Failure = Failure::new(
    Kind::InconsistentState,
    "an execution's record disagrees with its reply",
);
const UNLISTED: Failure = Failure::new(
    Kind::InconsistentState,
    "an execution is missing from `execution list`",
);
pub(crate) const FOREIGN: Failure = Failure::new(
    Kind::InconsistentState,
    "`execution list` shows another sandbox's execution",
);
const STUCK: Failure = Failure::new(
    Kind::InconsistentState,
    "an execution stays queued or running after its end",
);

const NOT_ON_THE_PAGE: &str = "the execution is not on the one page of `execution list`";

/// `execution get` gives the same status and exit code as the command's reply.
pub fn recorded(output: &Output) {
    let id = output.execution_id();
    let execution = poll(LAG, || org::execution(&id).run(), Execution::is_finished);
    let judgement = match output.status() == Some(execution.status()) {
        true => Judgement::field("exitCode", [output.exit_code()]),
        false => Judgement::field("status", [output.status()]),
    };
    agrees(&execution, output, &judgement);
}

/// Like [`listed`], for a check that has tested nothing if a full page leaves them all out.
pub fn surely_listed(sandbox: &Sandbox, outputs: &[Output]) {
    if listed(sandbox, outputs) == 0 {
        check::skip(NOT_ON_THE_PAGE);
    }
}

/// `execution list` has these executions as their replies gave them, and none that is unfinished.
/// Gives how many of them it could compare.
pub fn listed(sandbox: &Sandbox, outputs: &[Output]) -> usize {
    let find = |listing: &[Execution], output: &Output| {
        listing
            .iter()
            .find(|execution| execution.id() == output.execution_id())
            .cloned()
    };
    // The listing has no paging and no documented order, so a full one may omit any execution.
    let complete = |listing: &[Execution]| {
        listing.len() >= MAX_PAGE || outputs.iter().all(|output| find(listing, output).is_some())
    };
    let listing = poll(
        LAG,
        || sandbox.executions().with("limit", MAX_PAGE).run(),
        |listing| complete(listing) && listing.iter().all(Execution::is_finished),
    );
    for execution in &listing {
        check::equal(FOREIGN, sandbox.id(), execution.sandbox_id());
        check::that(STUCK, execution.is_finished(), "a final status", execution);
    }
    let is_too_short = (1..outputs.len()).contains(&listing.len());
    let ids: Vec<String> = outputs.iter().map(Output::execution_id).collect();
    let unlisted = outputs
        .iter()
        .find(|output| find(&listing, output).is_none());
    check::that(
        UNLISTED
            .explained_by(is_too_short.then(|| ignores_limit("execution list")))
            .judged(
                unlisted
                    .map(|it| Judgement::listed("executions", ("executionId", &it.execution_id()))),
            ),
        complete(&listing),
        format_args!("a listing with {ids:?}"),
        &listing,
    );
    for output in outputs {
        if let Some(execution) = find(&listing, output) {
            let (id, status) = (execution.id(), output.status());
            let judgement = match status == Some(execution.status()) {
                true => Judgement::item(
                    "executions",
                    ("executionId", &id),
                    "exitCode",
                    [output.exit_code()],
                ),
                false => Judgement::item("executions", ("executionId", &id), "status", [status]),
            };
            agrees(&execution, output, &judgement);
        }
    }
    outputs.iter().filter_map(|it| find(&listing, it)).count()
}

/// Its entry in `execution list`, for a check that is about that entry.
pub fn entry(sandbox: &Sandbox, id: &str) -> Execution {
    let has_it = |it: &Execution| it.id() == id;
    let listing = poll(
        LAG,
        || sandbox.executions().with("limit", MAX_PAGE).run(),
        |all| all.len() >= MAX_PAGE || all.iter().any(has_it),
    );
    (listing.into_iter().find(has_it)).unwrap_or_else(|| check::skip(NOT_ON_THE_PAGE))
}

fn agrees(execution: &Execution, output: &Output, judgement: &Judgement) {
    check::that(
        STUCK.judged(judgement.clone()),
        execution.is_finished(),
        "a final status",
        execution,
    );
    let recorded = (Some(execution.status()), execution.exit_code());
    check::equal(
        DISAGREES.judged(judgement.clone()),
        (output.status(), output.exit_code()),
        recorded,
    );
}
