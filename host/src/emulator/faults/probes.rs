//! What faults look at.
