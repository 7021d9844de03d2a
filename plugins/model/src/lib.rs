//! Model: a random walk over a sandbox's state, with a model that predicts it.

mod burst;
mod walk;

use fuzz_host_checks::selection::broad;
use fuzz_host_sdk::Grant::Create;

fuzz_host_sdk::plugin! {
    "Model" => [
        broad("H1", "Walks at random over files, variables, checkpoints, snapshots and pauses", walk::walk).needs(&[Create]),
    ],
}
