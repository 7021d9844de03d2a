//! Write test actions for fuzz-host.
//!
//! An action is a function that draws its inputs, runs commands and asserts. [`plugin!`] turns a
//! list of them into a WebAssembly component: build it as a `cdylib` for `wasm32-wasip2`.
//!
//! ```no_run
//! use fuzz_host_sdk::{Action, Failure, Kind, Step, check, generate, plugin};
//!
//! const CHANGED: Failure = Failure::new(Kind::CorruptData, "a file changes on its way in and out");
//!
//! fn round_trip(step: &Step) {
//!     let path = step.path(&generate::name());
//!     let content = generate::content(100_000);
//!     step.sandbox().write(&path, &content).run();
//!     check::same_bytes(CHANGED, &content, &step.sandbox().read(&path).run());
//! }
//!
//! plugin! {
//!     "Files" => [Action::new("round-trip", "Copies a file in and out", round_trip)],
//! }
//! # fn main() {}
//! ```
//!
//! There are no errors to pass on. A failed [`check`], a skip, an error reply that the action did
//! not ask for and a reply without a needed field each end the step, and never return.
//!
//! | To | Use |
//! |---|---|
//! | Reach the sandbox, and get paths and names that are this step's alone | [`Step`] |
//! | Run commands | [`Sandbox`], [`org`], and [`Call`] for options, failures and overlap |
//! | Get inputs that replay and shrink | [`generate`], or [`draw`] for plain values |
//! | Conclude | [`check`], [`advice`] |
//! | Wait for something that may lag | [`poll`] |

#![warn(missing_docs)]

mod action;
pub mod advice;
#[doc(hidden)]
pub mod bindings;
mod call;
pub mod check;
pub mod draw;
mod fields;
pub mod generate;
pub mod org;
pub mod records;
mod refusal;
mod sandbox;
mod step;
mod tree;
mod wait;

#[doc(hidden)]
pub use action::Catalogue;
pub use action::{Action, Grant, Tier};
pub use call::{Call, Invalid, Pending, Reply};
pub use check::{Failure, Fault, Kind};
pub use fields::{Field, Fields};
pub use refusal::Refusal;
pub use sandbox::Sandbox;
pub use step::Step;
pub use tree::{Entry, EntryKind, Tree};
pub use wait::{poll, sleep};
