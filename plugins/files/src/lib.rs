//! Files: the `fs` commands.

mod basic;

use fuzz_host_checks::selection::core;

fuzz_host_sdk::plugin! {
    "Files" => [
        core("B1", "Makes nested folders with --parents", basic::nested_folders),
        core("B2", "Copies a file in and out", basic::round_trip),
        core("B3", "Lists a folder that it filled", basic::listing),
        core("B4", "Removes a file", basic::remove_file),
        core("B5", "Removes a tree with --recursive", basic::remove_tree),
        core("B6", "Makes a name with spaces", basic::spaces),
        core("B7", "Copies into a missing folder", basic::missing_folder),
        core("B8", "Copies an empty file", basic::empty_file),
    ],
}
