//! What a seed decides: the sandbox, the actions, their order and the pace.

mod model;

pub use model::{ActionRef, Focus, Plan, PlannedStep, SandboxSpec, Seed};
