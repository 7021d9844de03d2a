//! Rebuilds the host when a file joins or leaves a folder that it embeds.

fn main() {
    println!("cargo::rerun-if-changed=bundled");
    println!("cargo::rerun-if-changed=scaffold");
}
