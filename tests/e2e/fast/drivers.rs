//! Each driver against a stand-in that misbehaves.

mod api;
pub mod cli;
