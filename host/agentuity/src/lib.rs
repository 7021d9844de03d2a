//! Speaks to Agentuity's service.
//!
//! A call of the [`command`] table goes through the [`client`], which adds back-off and typed
//! answers, to a [`driver`]. What differs between versions of the CLI is in [`versions`].

pub mod client;
pub mod command;
pub mod driver;
pub mod versions;

pub use client::{CallError, Client};
pub use driver::DriverKind;
