//! Plans, runs, judges, triages, cleans up, records, remembers and files.
//!
//! Data flows one way: a [`plan`] is carried out by a [`run`], whose findings go into a
//! [`record`], from which [`filing`] makes tasks, and [`history`] learns.
//! Actions are run through
//! [`action::ActionRunner`], and tasks are kept by a [`filing::Tracker`].

pub mod action;
pub mod cells;
pub mod check;
pub mod cleanup;
pub mod draw;
pub mod exit;
pub mod files;
pub mod filing;
pub mod finding;
pub mod history;
pub mod journal;
mod judge;
pub mod limits;
mod lines;
pub mod permission;
pub mod plan;
mod policy;
pub mod record;
pub mod review;
pub mod run;
pub mod step;
