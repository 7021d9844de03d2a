//! How well it finds bugs: planted faults are found, a healthy service raises no alarm, and a
//! failing case shrinks to its known minimum. The longest tests of other kinds are here too.

mod breadth;
mod causes;
mod detection;
mod manual;
mod shrinking;
#[cfg(target_os = "linux")]
mod switches;
