//! Inputs that tend to break things, built on [`draw`](crate::draw) so that they replay and shrink.
//!
//! Most generators follow the run's [features](crate::draw::feature): one run has names with spaces
//! and quotes, another names with emoji. Those called `dense_…` pack nearly every hard case into
//! one value instead, so that few commands test them all.
//!
//! ```no_run
//! use fuzz_host_sdk::{Step, generate};
//!
//! fn action(step: &Step) {
//!     let tree = generate::tree(1..=8);
//!     step.sandbox().upload_archive(step.folder(), &tree).run();
//!     step.sandbox().set_env([(step.name("VALUE"), generate::value())]).run();
//! }
//! ```

mod files;
mod numbers;
mod output;
mod text;

pub use files::{content, content_of, dense_content, file_mode, folder_mode, tree};
pub use numbers::{exit_code, size, size_near};
pub use output::{Printout, printout, printout_of};
pub use text::{
    argv, dense_argv, dense_name, dense_value, name, name_kinds, odd_names, odd_values, path,
    value, value_kinds, word,
};

/// Quotes text as one word for a POSIX shell.
///
/// ```
/// assert_eq!(fuzz_host_sdk::generate::quote("it's"), r"'it'\''s'");
/// ```
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// How likely a dense value is to have each hard case. Below 1, so that shrinking can drop it.
const NEARLY_ALWAYS: f64 = 1.0 - f64::EPSILON;

/// A weight that counts only in runs with the feature on.
fn when(feature: &str, weight: u32) -> u32 {
    if crate::draw::feature(feature) {
        weight
    } else {
        0
    }
}
