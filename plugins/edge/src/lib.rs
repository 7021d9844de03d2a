//! Edge: extremes, calls that must fail, and calls that overlap.

mod basic;

use fuzz_host_checks::selection::core;
use fuzz_host_sdk::Grant::Network;

fuzz_host_sdk::plugin! {
    "Edge" => [
        core("F1", "Runs five or more commands back to back", basic::back_to_back),
        core("F2", "Writes a file of a megabyte or more", basic::large_file),
        core("F3", "Writes and reads ten or more levels deep", basic::deep_path),
        core("F4", "Lists a missing path", basic::list_missing),
        core("F5", "Removes a missing file", basic::remove_missing),
        core("F6", "Removes a full folder without --recursive", basic::remove_full_folder),
        core("F7", "Fetches a URL from inside", basic::fetch).needs(&[Network]),
        core("F8", "Writes a binary file and lists its folder", basic::binary_file),
    ],
}
