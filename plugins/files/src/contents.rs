//! Hard contents and sizes, one file at a time.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::Change;
use fuzz_host_sdk::{Check, check, draw, generate};

pub const FILE_API: &str = "the API reference, Write Files and Read File";

pub const CONTENTS: Check = Check::new("contents", "A file can hold any bytes", |step| {
    let mut model = SandboxModel::new(step);
    round_trip(&mut model, "plain", b"text");
    let kinds = [
        ("every byte", generate::dense_content()),
        ("final zeros", b"a\0\0".to_vec()),
        ("final white space", b"a\r\n \n\n".to_vec()),
        ("nothing", Vec::new()),
    ];
    for (number, (kind, content)) in kinds.iter().enumerate() {
        check::input(kind, || {
            round_trip(&mut model, &number.to_string(), content)
        });
    }
})
.promised_by(FILE_API);

pub const SIZES: Check = Check::new("sizes", "A file of any size is whole, or refused", |step| {
    let mut model = SandboxModel::new(step);
    check::input("a size beside a boundary", || {
        let boundary = draw::pick(&[4_096, 8_192, 16_384, 32_768, 65_536, 131_072]);
        round_trip(
            &mut model,
            "medium",
            &generate::content_of(generate::size_near(boundary)),
        );
    });
    check::input("megabytes", || {
        let megabytes = draw::part(|| draw::weighted(&[(6, 1), (3, 2), (2, 5)])).unwrap_or(0);
        large(&mut model, (megabytes << 20) + draw::size(1..=70_000));
    });
})
.promised_by(FILE_API);

pub const SIZE_SWEEP: Check = Check::new("size-sweep", "No power of two loses a byte", |step| {
    let mut model = SandboxModel::new(step);
    for power in 9..=20 {
        draw::part(|| {
            let content = generate::content_of(generate::size_near(1 << power));
            round_trip(&mut model, "file", &content);
        });
    }
    draw::part(|| large(&mut model, generate::size_near(2 << 20)));
    model.upload("file", b"");
    model.check();
})
.promised_by(FILE_API);

pub const OVERWRITES: Check =
    Check::new("overwrites", "A file has what was written last", |step| {
        let mut model = SandboxModel::new(step);
        let mut overwrite = |kind, write: fn(&mut SandboxModel)| {
            check::input(kind, || {
                model.change([Change::file("again", "long ".repeat(20))]);
                model.check_download("again");
                write(&mut model);
                model.check_listing("");
            })
        };
        overwrite("less text", |model| {
            round_trip(model, "again", b"short\r\n")
        });
        overwrite("nothing", |model| round_trip(model, "again", b""));
        overwrite("a command's write", |model| {
            model.write("again");
            model.check_download("again");
        });
    })
    .promised_by(FILE_API);

/// Checks from inside before the download, so that a download bug cannot hide an upload bug.
pub fn round_trip(model: &mut SandboxModel, path: &str, content: &[u8]) {
    model.upload(path, content);
    model.check();
    model.check_download(path);
}

/// If the service accepts the file, it must arrive intact, be listed and be removable.
pub fn round_trip_unless_refused(model: &mut SandboxModel, name: &str, content: &[u8]) {
    if model.try_upload(name, content).is_none() {
        model.check();
        model.check_download(name);
        model.check_listing("");
        model.remove(name);
    }
}

/// The service may refuse a large file. Action F2 checks that it accepts one of a megabyte.
fn large(model: &mut SandboxModel, size: usize) {
    model.make_folder("");
    round_trip_unless_refused(model, "large", &generate::content_of(size));
}
