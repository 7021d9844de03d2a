//! The `cli` driver with the real CLIs, and the `api` driver compared with it.

mod cases;
mod cli;
mod conformance;
