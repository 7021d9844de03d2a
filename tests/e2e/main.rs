//! End-to-end tests through the binary.

mod emulator;
mod support;
