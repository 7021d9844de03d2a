//! Finds bugs in Agentuity's cloud sandboxes.
//!
//! The stable surface is the binary and the plugin interface. This library exists for the
//! binary and its tests.

pub mod authoring;
pub mod cleanup;
pub mod cli;
pub mod command;
pub mod config;
pub mod doctor;
pub mod draw;
pub mod driver;
pub mod emulator;
pub mod exit;
pub mod filing;
pub mod finding;
pub mod journal;
pub mod judge;
pub mod limits;
pub mod lines;
pub mod plan;
pub mod plugin;
pub mod policy;
pub mod record;
pub mod report;
pub mod run;
pub mod secrets;
pub mod service;
pub mod step;
pub mod terminal;
pub mod text;
