//! Environment: the `env` command, and what commands then see.

mod basic;
mod values;

use fuzz_host_checks::selection::{broad, core, narrow};

fuzz_host_sdk::plugin! {
    "Environment" => [
        core("C1", "Sets a variable", basic::one),
        core("C2", "Sets several variables at once", basic::several),
        core("C3", "Sets and deletes a variable", basic::delete),
        core("C4", "Sets a value with spaces, = and &", basic::special_characters),
        broad("C5", "Sets, overwrites and deletes hard values, across a pause", values::all),
        narrow("C6", "Sets and deletes drawn values, one call at a time", values::drawn),
    ],
}
