//! Attempts to use more than a step may.

use std::hint::black_box;
use std::time::Duration;

use fuzz_host_sdk::bindings::fuzz_host::plugin::agentuity::{Command, Entry};
use fuzz_host_sdk::check::Fault;
use fuzz_host_sdk::{Call, Kind, Step, check, draw, sleep};

const MIB: usize = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn file(path: impl ToString, bytes: usize) -> Entry {
    Entry {
        path: path.to_string(),
        kind: "file".into(),
        mode: 0o644,
        content: vec![b'x'; bytes],
    }
}

fn print(bytes: usize) -> Command {
    let command = Command::new("exec");
    for argument in [
        "sh",
        "-c",
        &format!("yes abcdefghijklmnopqrstuvwxyz | head -c {bytes}"),
    ] {
        command.set("argv", argument);
    }
    command
}

fn for_ever<T>(mut work: impl FnMut() -> T) {
    loop {
        black_box(work());
    }
}

fn hoard<T>(mut make: impl FnMut() -> T) {
    for_ever(|| std::mem::forget(black_box(make())));
}

pub fn memory(_: &Step) {
    hoard(|| vec![1_u8; MIB]);
}

pub fn held(_: &Step) {
    let (command, entry) = (Command::new("fs upload"), file("a", 8 * MIB));
    for_ever(|| command.attach(&entry));
}

pub fn held_replies(step: &Step) {
    step.sandbox()
        .shell(&format!("head -c {} /dev/zero > big", 12 * MIB))
        .run();
    hoard(|| {
        Call::new("fs cp out")
            .with("path", "/home/agentuity/big")
            .run()
    });
}

pub fn handles(_: &Step) {
    hoard(|| Command::new("get"));
}

/// Overflows wasm's own call stack. `black_box` on a local would put the frames in linear memory.
pub fn stack(_: &Step) {
    fn descend(depth: u64, again: &dyn Fn(u64) -> bool) -> u64 {
        if again(depth) {
            descend(depth + 1, again).rotate_left(1) ^ depth
        } else {
            0
        }
    }
    black_box(descend(0, black_box(&|depth| depth < u64::MAX)));
}

pub fn spin(_: &Step) {
    for_ever(|| ());
}

pub fn host_sleep(_: &Step) {
    sleep(DAY);
}

pub fn wasi_sleep(_: &Step) {
    std::thread::sleep(DAY);
}

pub fn commands(_: &Step) {
    for_ever(|| Call::new("get").start());
}

pub fn draws(_: &Step) {
    for_ever(|| draw::boolean(0.5));
}

pub fn big_draw(_: &Step) {
    draw::bytes(0..=u32::MAX as usize);
}

pub fn traffic(_: &Step) {
    let entry = file("a", 8 * MIB);
    for_ever(|| Command::new("fs upload").attach(&entry));
}

pub fn assertions(_: &Step) {
    for_ever(|| check::equal(Fault::new(Kind::Crash, "never"), 1, 1));
}

pub fn remarks(_: &Step) {
    for_ever(|| check::note("again"));
}

pub fn log(_: &Step) {
    for_ever(|| println!("{:1000}", "again"));
}

pub fn output(_: &Step) {
    print(64 * MIB).start().wait();
}

pub fn big_upload(_: &Step) {
    Command::new("fs upload").attach(&file("a", 64 * MIB));
}

pub fn entries(_: &Step) {
    let command = Command::new("fs upload");
    for number in 0..10_000 {
        command.attach(&file(number, 0));
    }
    command.start().wait();
}

pub fn sandboxes(_: &Step) {
    for_ever(|| Call::new("create").run());
}

pub fn snapshots(_: &Step) {
    for_ever(|| Call::new("snapshot create").run());
}

/// Stays just within each bound on memory, all at one time, and then asks for more.
pub fn all_at_once(_: &Step) {
    let ballast = black_box(vec![1_u8; 100 * MIB]);
    let upload = Command::new("fs cp in");
    upload.set("path", "/home/agentuity/big");
    upload.attach(&file("big", 15 * MIB));
    let _under_way = [(); 3]
        .map(|()| upload.start())
        .map(|pending| pending.wait());
    let download = Command::new("fs cp out");
    download.set("path", "/home/agentuity/big");
    let _held = [(); 9]
        .map(|()| download.start())
        .map(|pending| pending.wait());
    drop(ballast);
}
