//! Tools for a plugin's author: `new` starts one, and `check` vets it.

mod scaffold;

pub use scaffold::{Scaffold, scaffold};
