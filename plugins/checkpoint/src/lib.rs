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
            history::FILES.incidental(), history::CHANGES.incidental(), history::SAME_SIZE.incidental(),
            history::BACK_AND_FORTH.incidental(), history::KEEPS_WORKING.incidental(),
            history::ACROSS_A_PAUSE.incidental(), names::TAKEN_NAME, names::DELETE_NEWEST.incidental(),
            names::DELETE_PARENT.incidental(), names::HARD_NAME, history::FIRST_CALL.incidental(),
            history::DETAILS.incidental(),
        ]),
        standard("E6", "Restores one checkpoint many times", &[history::MANY_RESTORES.incidental()]),
        standard("E7", "Restores over a file that has become a pipe", &[history::OVER_A_PIPE.incidental()]),
        standard("E8", "Makes a long chain of checkpoints, and takes it apart", &[history::LONG_CHAIN.incidental()]),
    ],
}
