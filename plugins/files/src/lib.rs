//! Files: the `fs` commands.

mod basic;
mod single;
mod trees;

use fuzz_host_checks::selection::{broad, core, narrow};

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
        broad("B9", "Sends hard names and contents through each file command", single::all),
        broad("B10", "Moves varied trees as archives and by recursive copy", trees::all),
        narrow("B11", "Sends each odd name through upload, listing, download and removal", single::every_odd_name),
        narrow("B12", "Copies files of sizes around each power of two", single::size_sweep),
        narrow("B13", "Moves a drawn tree in and out", trees::drawn),
    ],
}
