//! Hard names and paths, through each file command.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::Change;
use fuzz_host_checks::inputs::{each_its_own, together_or_apart};
use fuzz_host_sdk::{Check, Entry, Tree, advice, check, draw, generate};

use crate::contents::{FILE_API, round_trip, round_trip_unless_refused};

pub const NAMES: Check = Check::new("names", "Each command takes hard characters", |step| {
    let mut model = SandboxModel::new(step);
    together_or_apart(&generate::name_kinds(), |parts| {
        let name = generate::word() + &parts.concat();
        let file = format!("{name}/{name}");
        model.make_folder(&name);
        model.check();
        round_trip(&mut model, &file, b"text");
        model
            .check_listing(&name)
            .iter()
            .for_each(advice::default_mode);
        for path in [&file, &name] {
            model.remove(path);
            model.check();
        }
    });
})
.promised_by(FILE_API);

/// Nests the names as folders of one path, so that one call of each command tests them all.
pub const ODD_FOLDERS: Check = Check::new("odd-folders", "Each command takes odd names", |step| {
    let mut model = SandboxModel::new(step);
    together_or_apart(&each_its_own(generate::odd_names()), |names| {
        let folders = [&["top".to_owned()], names].concat().join("/");
        round_trip(&mut model, &format!("{folders}/file"), b"far down");
        model.check_listing(&folders);
        model.remove(&format!("{folders}/file"));
        model.check_listing(&folders);
        model.remove("top");
        model.check();
    });
})
.promised_by(FILE_API);

pub const ODD_LISTING: Check =
    Check::new("odd-listing", "Odd names and links are listed", |step| {
        let file = |name: &String| {
            (
                format!("odd/{name}"),
                Entry::file(name.as_bytes()).with_mode(generate::file_mode()),
            )
        };
        let mut tree: Tree = generate::odd_names().iter().map(file).collect();
        tree.extend([
            ("odd/folder", Entry::folder()),
            (".hidden/plain", Entry::file("x")),
        ]);
        tree.extend([
            ("links/link", Entry::link("../odd")),
            ("links/dangling", Entry::link("missing")),
        ]);
        let mut model = SandboxModel::new(step);
        model.change(Change::creating(&tree));
        for (kind, folder) in [
            ("odd names", "odd"),
            ("a hidden folder", ".hidden"),
            ("links", "links"),
        ] {
            check::input(kind, || model.check_listing(folder));
        }
        model.clear();
    })
    .promised_by("the schema of the reply of `fs ls`");

pub const ODD_FILES: Check = Check::new("odd-files", "A file can have an odd name", |step| {
    let (mut model, names) = (SandboxModel::new(step), generate::odd_names());
    draw::list(2..=3, || {
        let name = names
            .get(draw::size(0..=19))
            .map_or("plain", String::as_str);
        round_trip(&mut model, name, generate::word().as_bytes());
        model.remove(name);
    });
    model.check();
})
.promised_by(FILE_API);

pub const EVERY_ODD_NAME: Check = Check::new("every-odd-name", "Each odd name works", |step| {
    let (mut model, names) = (SandboxModel::new(step), generate::odd_names());
    round_trip(&mut model, "plain", b"text");
    for (kind, name) in each_its_own(names) {
        check::input(&kind, || {
            round_trip(&mut model, &name, generate::word().as_bytes());
            model.check_listing("");
            model.remove(&name);
        });
    }
    model.check();
})
.promised_by(FILE_API);

pub const TWO_DOTS: Check = Check::new("two-dots", "A name can have two dots in a row", |step| {
    let (mut model, name) = (SandboxModel::new(step), "..a..b");
    model.make_folder(name);
    round_trip(&mut model, &format!("{name}/{name}"), b"text");
    model.check_listing(name);
    model.remove(name);
    model.check();
});

pub const REFUSABLE_NAMES: Check =
    Check::new("refusable-names", "A name is kept or refused", |step| {
        let mut model = SandboxModel::new(step);
        model.make_folder("");
        for (kind, name) in [
            ("a backslash", r"back\slash"),
            ("white space", "a\ttab and a\nline"),
        ] {
            check::input(kind, || {
                round_trip_unless_refused(&mut model, name, b"odd");
                model.check();
            });
        }
    });

pub const INDIRECT_PATHS: Check = Check::new(
    "indirect-paths",
    "Links and `..` lead the right way",
    |step| {
        let file = Entry::file(generate::content_of(70));
        let entries = [
            ("real/file", file),
            ("to-file", Entry::link("real/file")),
            ("to-folder", Entry::link("real")),
        ];
        let mut model = SandboxModel::new(step);
        model.change(Change::creating(&entries.into_iter().collect()));
        for via in ["to-file", "to-folder/file", "./real//../real/file"] {
            check::input(via, || model.check_download_via(via, "real/file"));
        }
        check::input("a final slash", || model.check_listing_via("real/", "real"));
        model.try_make_folder_via("to-folder/made", "real/made");
        model.check();
        model.clear();
    },
);

pub const REMOVALS: Check = Check::new("removals", "A removal takes only what it names", |step| {
    let files =
        ["a/.b/c/d/e/f", "a.keep", "ab/keep", "*", "target"].map(|path| (path, Entry::file(path)));
    let links = [
        ("tree/out", "../ab"),
        ("link", "target"),
        ("dangling", "missing"),
    ];
    let links = links.map(|(path, target)| (path, Entry::link(target)));
    let mut model = SandboxModel::new(step);
    model.change(Change::creating(&files.into_iter().chain(links).collect()));
    for path in ["a", "*", "link", "dangling", "tree"] {
        check::input(&format!("the path {path:?}"), || {
            model.remove(path);
            model.check();
        });
    }
    model.clear();
})
.promised_by("the help of `fs rm` and `fs rmdir`");
