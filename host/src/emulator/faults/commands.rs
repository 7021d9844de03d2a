//! Planted faults.

pub const FAULTS: &[super::Fault] = &[];
