//! Through the `api` driver and fake CLIs. Nothing here needs a real CLI or a browser.

mod authoring;
mod campaign;
mod checks;
mod compatibility;
mod conditions;
pub mod containment;
mod cut_records;
mod deadlines;
pub mod drivers;
mod emulator;
pub mod filing;
mod fixes;
mod history;
mod jobs;
pub mod manual;
mod replay;
mod retried_errors;
pub mod run;
pub mod selection;
pub mod setup;
mod standing_cases;
pub mod teardown;
mod terminal;
pub mod triage;
mod two_bugs;
mod verdicts;
mod watching;
