//! Checkpoint: saving one sandbox's files, and going back to them.

mod basic;

use fuzz_host_checks::selection::core;

fuzz_host_sdk::plugin! {
    "Checkpoint" => [
        core("E1", "Creates a checkpoint", basic::create),
        core("E2", "Writes, checkpoints, overwrites and restores", basic::restore),
        core("E3", "Creates several checkpoints", basic::several),
        core("E4", "Deletes a checkpoint", basic::delete),
    ],
}
