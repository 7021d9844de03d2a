//! Write test actions for fuzz-host.
//!
//! A [`Check`] draws its inputs, runs commands and asserts. An [`Action`] is a list of checks, and
//! [`plugin!`] turns actions into a WebAssembly component: build it as a `cdylib` for `wasm32-wasip2`.
//!
//! ```no_run
//! use fuzz_host_sdk::{Action, Check, Failure, Kind, check, generate, plugin};
//!
//! const CHANGED: Failure = Failure::new(Kind::CorruptData, "a file changes on its way in and out");
//!
//! const ROUND_TRIP: Check = Check::new("round-trip", "A file keeps its bytes", |step| {
//!     let path = step.path(&generate::name());
//!     let content = generate::content(100_000);
//!     step.sandbox().write(&path, &content).run();
//!     check::same_bytes(CHANGED, &content, &step.sandbox().read(&path).run());
//! });
//!
//! plugin! {
//!     "Files" => [Action::of_checks("copy", "Copies files in and out", &[ROUND_TRIP])],
//! }
//! # fn main() {}
//! ```
//!
//! There are no errors to pass on. A failed [`check`], a skip, an error reply that the action did
//! not ask for and a reply without a needed field each end the check, and never return.
//!
//! | To | Use |
//! |---|---|
//! | Reach the sandbox, and get paths and names that are this step's alone | [`Step`] |
//! | Run commands | [`Sandbox`], [`org`], and [`Call`] for options, failures and overlap |
//! | Get inputs that replay and shrink | [`generate`], or [`draw`] for plain values |
//! | Share costly set-up between checks | [`Step::shared`] |
//! | Try many kinds of input, so that none hides another | [`check::input`] |
//! | Conclude | [`check`], [`advice`] |
//! | Let a bug's script give a verdict | [`Judgement`] |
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
mod judgement;
mod named_check;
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
pub use call::{Call, Invalid, Pending, Reply, incidentally};
pub use check::{Failure, Fault, Kind};
pub use fields::{Field, Fields};
pub use judgement::Judgement;
pub use named_check::Check;
pub use refusal::Refusal;
pub use sandbox::Sandbox;
pub use step::Step;
pub use tree::{Entry, EntryKind, Tree};
pub use wait::{poll, sleep};
