//! How well it finds bugs: planted faults are found, a healthy service raises no alarm, and a
//! failing case shrinks to its known minimum.

mod detection;
mod shrinking;
#[cfg(target_os = "linux")]
mod switches;
