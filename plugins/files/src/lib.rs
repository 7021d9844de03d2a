//! Files: the `fs` commands.

mod basic;
mod contents;
mod names;
mod trees;

use fuzz_host_checks::selection::{core, standard};

fuzz_host_sdk::plugin! {
    "Files" => [
        core("B1", "Makes nested folders with --parents", &[basic::NESTED_FOLDERS]),
        core("B2", "Copies a file in and out", &[basic::ROUND_TRIP]),
        core("B3", "Lists a folder that it filled", &[basic::LISTING]),
        core("B4", "Removes a file", &[basic::REMOVE_FILE]),
        core("B5", "Removes a tree with --recursive", &[basic::REMOVE_TREE]),
        core("B6", "Makes a name with spaces", &[basic::SPACES]),
        core("B7", "Copies into a missing folder", &[basic::MISSING_FOLDER]),
        core("B8", "Copies an empty file", &[basic::EMPTY_FILE]),
        standard("B9", "Sends hard names and contents through each file command", &[
            contents::CONTENTS, contents::SIZES, contents::OVERWRITES, names::NAMES,
            names::ODD_FOLDERS, names::ODD_LISTING, names::ODD_FILES, names::REMOVALS,
            names::TWO_DOTS, names::REFUSABLE_NAMES, names::INDIRECT_PATHS,
        ]),
        standard("B10", "Moves varied trees as archives and by recursive copy", &[
            trees::DOWNLOAD, trees::UPLOAD, trees::LONG_ENTRY, trees::MANY_ENTRIES, trees::DEEP,
            trees::DETAILS, trees::UNUSUAL_FILES, trees::LONG_LISTING,
        ]),
        standard("B11", "Sends each odd name through upload, listing, download and removal", &[
            names::EVERY_ODD_NAME, names::TWO_DOTS,
        ]),
        standard("B12", "Copies files of sizes around each power of two", &[contents::SIZE_SWEEP]),
        standard("B13", "Moves a drawn tree in and out", &[trees::DRAWN_TREE]),
    ],
}
