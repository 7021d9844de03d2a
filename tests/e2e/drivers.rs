//! The two drivers: each against a mock, and both against each other.

mod api;
mod cases;
mod cli;
mod conformance;
mod mock;
