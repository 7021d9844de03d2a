//! Tools for a plugin's author: `new` starts one, and `check` vets it.

mod review;
mod scaffold;

pub use review::Review;
pub use scaffold::{Scaffold, scaffold};
