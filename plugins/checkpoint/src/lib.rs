//! Checkpoint: saving one sandbox's files, and going back to them.

mod basic;
mod history;

use fuzz_host_checks::selection::{broad, core, narrow};

fuzz_host_sdk::plugin! {
    "Checkpoint" => [
        core("E1", "Creates a checkpoint", basic::create),
        core("E2", "Writes, checkpoints, overwrites and restores", basic::restore),
        core("E3", "Creates several checkpoints", basic::several),
        core("E4", "Deletes a checkpoint", basic::delete),
        broad("E5", "Moves a varied tree back and forth between checkpoints", history::all),
        narrow("E6", "Restores one checkpoint many times", history::many_restores),
        narrow("E7", "Restores over a file that has become a pipe", history::over_a_pipe),
        narrow("E8", "Makes a long chain of checkpoints, and takes it apart", history::many_checkpoints),
    ],
}
