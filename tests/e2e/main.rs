//! End-to-end tests, in the three tiers of docs/testing.md. They are one binary, which links once.

mod fast;
mod quality;
mod real;
mod support;
