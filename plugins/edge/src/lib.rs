//! Edge: extremes, calls that must fail, and calls that overlap.

mod basic;
mod invalid;
mod overlap;

use fuzz_host_checks::selection::{broad, core, narrow};
use fuzz_host_checks::{SandboxModel, listing};
use fuzz_host_sdk::Grant::{Create, Network, OrgRead};
use fuzz_host_sdk::records::Runtime;
use fuzz_host_sdk::{Step, draw, org};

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
        broad("F9", "Makes calls that must fail, and calls that overlap", mistakes).needs(&[OrgRead]),
        narrow("F10", "Makes calls that the CLI must reject", invalid::usage),
        narrow("F11", "Overlaps commands many times", overlap::many_commands),
        narrow("F12", "Creates two sandboxes at once, and pauses one that is busy", overlap::sandboxes).needs(&[Create]),
        narrow("F13", "Creates a sandbox with a time-out that is no duration", invalid::create).needs(&[Create, OrgRead]),
    ],
}

fn mistakes(step: &Step) {
    let mut model = SandboxModel::new(step);
    draw::part(|| invalid::missing_paths(&mut model));
    draw::part(|| invalid::wrong_types(&mut model));
    draw::part(|| invalid::unknown_ids(step));
    draw::part(|| overlap::commands(step));
    draw::part(|| overlap::writes(step, &mut model));
    draw::part(|| overlap::same_file(&mut model));
    draw::part(|| overlap::beside_a_command(step, &mut model));
    draw::part(|| overlap::checkpoints(step, &mut model));
    draw::part(|| listing::pages(draw::size(1..=2), org::runtimes, Runtime::id));
}
