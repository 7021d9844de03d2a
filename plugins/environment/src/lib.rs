//! Environment: the `env` command, and what commands then see.

mod basic;
mod values;

use fuzz_host_checks::selection::{core, standard};

fuzz_host_sdk::plugin! {
    "Environment" => [
        core("C1", "Sets a variable", &[basic::ONE]),
        core("C2", "Sets several variables at once", &[basic::SEVERAL]),
        core("C3", "Sets and deletes a variable", &[basic::DELETE]),
        core("C4", "Sets a value with spaces, = and &", &[basic::SPECIAL]),
        standard("C5", "Sets, overwrites and deletes hard values, across a pause", &[
            values::OVERWRITE, values::EMPTIED, values::VALUES, values::DELETE_UNSET,
            values::EXTREMES, values::ACROSS_A_PAUSE,
        ]),
        standard("C6", "Sets and deletes drawn values, one call at a time", &[values::DRAWN_VALUES]),
    ],
}
