//! Hard names, contents and sizes, one file at a time.

use fuzz_host_checks::Mirror;
use fuzz_host_checks::change::{Change, one_of};
use fuzz_host_sdk::{Entry, Step, Tree, advice, draw, generate};

pub fn all(step: &Step) {
    let mut mirror = Mirror::new(step);
    draw::part(|| dense_names(&mut mirror));
    draw::part(|| odd_names(&mut mirror));
    draw::part(|| odd_folders(&mut mirror));
    draw::part(|| doubtful_names(&mut mirror));
    draw::part(|| other_ways_in(&mut mirror));
    draw::part(|| sizes(&mut mirror));
    draw::part(|| overwrites(&mut mirror));
    draw::part(|| removals(&mut mirror));
}

pub fn every_odd_name(step: &Step) {
    let mut mirror = Mirror::new(step);
    for name in generate::odd_names() {
        round_trip(&mut mirror, &name, generate::word().as_bytes());
        mirror.check_listing("");
        mirror.remove(&name);
        mirror.check();
    }
}

pub fn size_sweep(step: &Step) {
    let mut mirror = Mirror::new(step);
    for power in 9..=20 {
        draw::part(|| {
            round_trip(
                &mut mirror,
                "file",
                &generate::content_of(generate::size_near(1 << power)),
            )
        });
    }
    draw::part(|| large(&mut mirror, generate::size_near(2 << 20)));
    mirror.upload("file", b"");
    mirror.check();
}

/// The hash from inside comes first, so that a fault on the way out cannot undo one on the way in.
fn round_trip(mirror: &mut Mirror, path: &str, content: &[u8]) {
    mirror.upload(path, content);
    mirror.check();
    mirror.check_download(path);
}

fn dense_names(mirror: &mut Mirror) {
    let folder = generate::dense_name();
    let file = format!("{folder}/{}", generate::dense_name());
    mirror.make_folder(&folder);
    mirror.check();
    round_trip(mirror, &file, &generate::dense_content());
    mirror
        .check_listing(&folder)
        .iter()
        .for_each(advice::default_mode);
    mirror.remove(&file);
    mirror.check();
    mirror.remove(&folder);
    mirror.check();
}

/// A listing takes all the names at once. The other commands take a few.
fn odd_names(mirror: &mut Mirror) {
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
    mirror.change(Change::planting(&tree));
    mirror.check_listing(".odd");
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let chosen: Vec<String> = draw::list(4..=6, || one_of(&names))
        .into_iter()
        .flatten()
        .collect();
    for name in &chosen {
        mirror.check_download(&format!(".odd/{name}"));
        mirror.upload(&format!(".odd/{name}"), &generate::content(5_000));
    }
    mirror.check();
    if let Some(name) = chosen.first() {
        mirror.remove(&format!(".odd/{name}"));
        mirror.check();
    }
    mirror.remove(".odd");
    mirror.check();
}

/// One path takes all the odd names through each command, as its folders.
fn odd_folders(mirror: &mut Mirror) {
    let names = generate::odd_names();
    let Some(top) = names.first() else { return };
    let folders = names.join("/");
    round_trip(mirror, &format!("{folders}/file"), b"far down");
    mirror.check_listing(&folders);
    mirror.remove(&format!("{folders}/file"));
    mirror.check_listing(&folders);
    mirror.remove(top);
    mirror.check();
}

/// The service may refuse these names, but not change them.
fn doubtful_names(mirror: &mut Mirror) {
    mirror.make_folder("");
    for name in [r"back\slash", "a\ttab and a\nline"] {
        draw::part(|| {
            if mirror.try_upload(name, b"odd").is_none() {
                mirror.check();
                mirror.check_download(name);
                mirror.check_listing("");
                mirror.remove(name);
            }
            mirror.check();
        });
    }
}

/// Paths that reach a file through a link or a detour.
fn other_ways_in(mirror: &mut Mirror) {
    let entries = [
        ("ways/real/file", Entry::file(generate::content_of(70))),
        ("ways/to-file", Entry::link("real/file")),
        ("ways/to-folder", Entry::link("real")),
    ];
    mirror.change(Change::planting(&entries.into_iter().collect()));
    for way in ["to-file", "to-folder/file", "./real//../real/file"] {
        draw::part(|| mirror.check_download_by(&format!("ways/{way}"), "ways/real/file"));
    }
    draw::part(|| mirror.try_make_folder_by("ways/to-folder/made", "ways/real/made"));
    mirror.check();
    draw::part(|| mirror.check_listing_by("ways/real/", "ways/real"));
}

fn sizes(mirror: &mut Mirror) {
    draw::part(|| {
        let size =
            generate::size_near(draw::pick(&[4_096, 8_192, 16_384, 32_768, 65_536, 131_072]));
        round_trip(mirror, "medium", &generate::content_of(size));
    });
    draw::part(|| {
        let size = draw::weighted(&[(1, 1 << 18), (6, 1 << 20), (3, 2 << 20), (2, 5 << 20)])
            + draw::size(1..=70_000);
        large(mirror, size);
    });
}

/// A service may have a limit, but not below the megabyte that it takes elsewhere.
fn large(mirror: &mut Mirror, size: usize) {
    mirror.make_folder("");
    if mirror
        .try_upload("large", &generate::content_of(size))
        .is_none()
    {
        mirror.check();
        mirror.check_download("large");
        mirror.check_listing("");
        mirror.remove("large");
    }
}

/// Shorter content replaces longer, and nothing that was read before is served again.
fn overwrites(mirror: &mut Mirror) {
    let long = generate::content_of(draw::size(50..=200));
    mirror.change([Change::Put("again".to_owned(), Entry::file(long))]);
    mirror.check_download("again");
    mirror.check_listing("");
    draw::part(|| {
        round_trip(
            mirror,
            "again",
            format!("{}\r\ntext\n\n", generate::word()).as_bytes(),
        )
    });
    draw::part(|| round_trip(mirror, "again", b""));
    mirror.check_listing("");
    mirror.change([
        Change::Put("again".to_owned(), Entry::file("by a command")),
        Change::Put("new".to_owned(), Entry::file("")),
    ]);
    mirror.check_listing("");
    mirror.check_download("again");
}

/// A removal takes what it names: no namesake, nothing that a pattern would match, no link's target.
fn removals(mirror: &mut Mirror) {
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
    mirror.change(Change::planting(&files.into_iter().chain(links).collect()));
    for path in ["cut/link", "cut/dangling", "cut/*"] {
        draw::part(|| mirror.remove(path));
    }
    mirror.check();
    mirror.remove("cut/a");
    mirror.check();
}
