//! Edge: extremes, calls that must fail, and calls that overlap.

mod basic;
mod invalid;
mod overlap;

use fuzz_host_checks::selection::{core, standard};
use fuzz_host_sdk::Grant::{Create, Network, OrgRead};

fuzz_host_sdk::plugin! {
    "Edge" => [
        core("F1", "Runs five or more commands back to back", &[basic::BACK_TO_BACK]),
        core("F2", "Writes a file of a megabyte or more", &[basic::LARGE_FILE]),
        core("F3", "Writes and reads ten or more levels deep", &[basic::DEEP_PATH]),
        core("F4", "Lists a missing path", &[basic::LIST_MISSING]),
        core("F5", "Removes a missing file", &[basic::REMOVE_MISSING]),
        core("F6", "Removes a full folder without --recursive", &[basic::FULL_FOLDER]),
        core("F7", "Fetches a URL from inside", &[basic::FETCH]).needs(&[Network]),
        core("F8", "Writes a binary file and lists its folder", &[basic::BINARY_FILE]),
        standard("F9", "Makes calls that must fail, and calls that overlap", &[
            invalid::MISSING_PATHS, invalid::FULL_FOLDERS, invalid::UNKNOWN_IDS, invalid::UNKNOWN_CHECKPOINT,
            overlap::TWO_COMMANDS, invalid::MISSING_FOLDERS, invalid::WRONG_TYPES, invalid::OVER_A_FOLDER,
            invalid::MKDIR_AGAIN, overlap::WRITES_AT_ONCE.incidental(), overlap::ENV_AT_ONCE.incidental(),
            overlap::SAME_FILE.incidental(), overlap::BESIDE_A_COMMAND.incidental(),
            overlap::CHECKPOINTS_AT_ONCE.incidental(), basic::RUNTIME_PAGES,
        ]).needs(&[OrgRead]),
        standard("F10", "Makes calls that the CLI must reject", &[invalid::USAGE]),
        standard("F11", "Overlaps commands many times", &[overlap::MANY_COMMANDS.incidental()]),
        standard("F12", "Creates two sandboxes at once, and pauses one that is busy", &[
            overlap::TWO_SANDBOXES.incidental(), overlap::PAUSE_BUSY.incidental(),
        ]).needs(&[Create]),
        standard("F13", "Creates a sandbox with a time-out that is no duration", &[
            invalid::BAD_CREATE,
        ]).needs(&[Create, OrgRead]),
    ],
}
