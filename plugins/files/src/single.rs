//! Hard names, contents and sizes, one file at a time.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::{Change, one_of};
use fuzz_host_sdk::{Entry, Step, Tree, advice, draw, generate};

pub fn all(step: &Step) {
    let mut model = SandboxModel::new(step);
    draw::part(|| dense_names(&mut model));
    draw::part(|| odd_names(&mut model));
    draw::part(|| odd_folders(&mut model));
    draw::part(|| refusable_names(&mut model));
    draw::part(|| indirect_paths(&mut model));
    draw::part(|| sizes(&mut model));
    draw::part(|| overwrites(&mut model));
    draw::part(|| removals(&mut model));
}

pub fn every_odd_name(step: &Step) {
    let mut model = SandboxModel::new(step);
    for name in generate::odd_names() {
        round_trip(&mut model, &name, generate::word().as_bytes());
        model.check_listing("");
        model.remove(&name);
        model.check();
    }
}

pub fn size_sweep(step: &Step) {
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
}

/// Checks from inside before the download, so that a download bug cannot hide an upload bug.
fn round_trip(model: &mut SandboxModel, path: &str, content: &[u8]) {
    model.upload(path, content);
    model.check();
    model.check_download(path);
}

/// If the service accepts the file, it must arrive intact, be listed and be removable.
fn round_trip_unless_refused(model: &mut SandboxModel, name: &str, content: &[u8]) {
    if model.try_upload(name, content).is_none() {
        model.check();
        model.check_download(name);
        model.check_listing("");
        model.remove(name);
    }
}

fn dense_names(model: &mut SandboxModel) {
    let folder = generate::dense_name();
    let file = format!("{folder}/{}", generate::dense_name());
    model.make_folder(&folder);
    model.check();
    round_trip(model, &file, &generate::dense_content());
    model
        .check_listing(&folder)
        .iter()
        .for_each(advice::default_mode);
    model.remove(&file);
    model.check();
    model.remove(&folder);
    model.check();
}

/// Lists all the odd names at once, and sends a few of them through the other commands.
fn odd_names(model: &mut SandboxModel) {
    let names = generate::odd_names();
    let file = |name: &String| {
        (
            format!(".odd/{name}"),
            Entry::file(name.as_bytes()).with_mode(generate::file_mode()),
        )
    };
    let mut tree: Tree = names.iter().map(file).collect();
    tree.extend([
        (".odd/link", Entry::link("a b")),
        (".odd/dangling", Entry::link("missing")),
        (".odd/folder", Entry::folder()),
    ]);
    model.change(Change::creating(&tree));
    model.check_listing(".odd");
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let chosen: Vec<String> = draw::list(4..=6, || one_of(&names))
        .into_iter()
        .flatten()
        .collect();
    for name in &chosen {
        model.check_download(&format!(".odd/{name}"));
        model.upload(&format!(".odd/{name}"), &generate::content(5_000));
    }
    model.check();
    if let Some(name) = chosen.first() {
        model.remove(&format!(".odd/{name}"));
        model.check();
    }
    model.remove(".odd");
    model.check();
}

/// Nests all the odd names as folders of one path, so that one call of each command tests them all.
fn odd_folders(model: &mut SandboxModel) {
    let names = generate::odd_names();
    let Some(top) = names.first() else { return };
    let folders = names.join("/");
    round_trip(model, &format!("{folders}/file"), b"far down");
    model.check_listing(&folders);
    model.remove(&format!("{folders}/file"));
    model.check_listing(&folders);
    model.remove(top);
    model.check();
}

/// The service may refuse these names, but not change them.
fn refusable_names(model: &mut SandboxModel) {
    model.make_folder("");
    for name in [r"back\slash", "a\ttab and a\nline"] {
        draw::part(|| {
            round_trip_unless_refused(model, name, b"odd");
            model.check();
        });
    }
}

/// Paths that reach a file through a link, or with `.`, `..` and `//` in them.
fn indirect_paths(model: &mut SandboxModel) {
    let entries = [
        ("ways/real/file", Entry::file(generate::content_of(70))),
        ("ways/to-file", Entry::link("real/file")),
        ("ways/to-folder", Entry::link("real")),
    ];
    model.change(Change::creating(&entries.into_iter().collect()));
    for via in ["to-file", "to-folder/file", "./real//../real/file"] {
        draw::part(|| model.check_download_via(&format!("ways/{via}"), "ways/real/file"));
    }
    draw::part(|| model.try_make_folder_via("ways/to-folder/made", "ways/real/made"));
    model.check();
    draw::part(|| model.check_listing_via("ways/real/", "ways/real"));
}

fn sizes(model: &mut SandboxModel) {
    draw::part(|| {
        let size =
            generate::size_near(draw::pick(&[4_096, 8_192, 16_384, 32_768, 65_536, 131_072]));
        round_trip(model, "medium", &generate::content_of(size));
    });
    draw::part(|| {
        let size = draw::weighted(&[(1, 1 << 18), (6, 1 << 20), (3, 2 << 20), (2, 5 << 20)])
            + draw::size(1..=70_000);
        large(model, size);
    });
}

/// The service may refuse a large file. Action F2 checks that it accepts one of a megabyte.
fn large(model: &mut SandboxModel, size: usize) {
    model.make_folder("");
    round_trip_unless_refused(model, "large", &generate::content_of(size));
}

/// Shorter content replaces longer, and a read never gives stale content.
fn overwrites(model: &mut SandboxModel) {
    let long = generate::content_of(draw::size(50..=200));
    model.change([Change::file("again", long)]);
    model.check_download("again");
    model.check_listing("");
    draw::part(|| {
        let content = format!("{}\r\ntext\n\n", generate::word());
        round_trip(model, "again", content.as_bytes());
    });
    draw::part(|| round_trip(model, "again", b""));
    model.check_listing("");
    model.change([
        Change::file("again", "by a command"),
        Change::file("new", ""),
    ]);
    model.check_listing("");
    model.check_download("again");
}

/// A removal deletes only the named path: not a similar name, a glob's matches or a link's target.
fn removals(model: &mut SandboxModel) {
    let files = [
        "cut/a/.b/c/d/e/f",
        "cut/a.keep",
        "cut/ab/keep",
        "cut/*",
        "cut/target",
    ]
    .map(|path| (path, Entry::file(path)));
    let links = [
        ("cut/a/out", Entry::link("../ab")),
        ("cut/link", Entry::link("target")),
        ("cut/dangling", Entry::link("missing")),
    ];
    model.change(Change::creating(&files.into_iter().chain(links).collect()));
    for path in ["cut/link", "cut/dangling", "cut/*"] {
        draw::part(|| model.remove(path));
    }
    model.check();
    model.remove("cut/a");
    model.check();
}
