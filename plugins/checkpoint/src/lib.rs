//! Checkpoint: saving one sandbox's files, and going back to them.

mod basic;
mod history;
mod names;

use fuzz_host_checks::selection::{core, standard};

fuzz_host_sdk::plugin! {
    "Checkpoint" => [
        core("E1", "Creates a checkpoint", &[basic::CREATE]),
        core("E2", "Writes, checkpoints, overwrites and restores", &[basic::RESTORE]),
        core("E3", "Creates several checkpoints", &[basic::SEVERAL]),
        core("E4", "Deletes a checkpoint", &[basic::DELETE]),
        standard("E5", "Moves a varied tree back and forth between checkpoints", &[
            history::FILES, history::CHANGES, history::SAME_SIZE, history::BACK_AND_FORTH,
            history::KEEPS_WORKING, history::ACROSS_A_PAUSE, names::TAKEN_NAME,
            names::DELETE_NEWEST, names::DELETE_PARENT, names::HARD_NAME, history::FIRST_CALL,
            history::DETAILS,
        ]),
        standard("E6", "Restores one checkpoint many times", &[history::MANY_RESTORES]),
        standard("E7", "Restores over a file that has become a pipe", &[history::OVER_A_PIPE]),
        standard("E8", "Makes a long chain of checkpoints, and takes it apart", &[history::LONG_CHAIN]),
    ],
}
