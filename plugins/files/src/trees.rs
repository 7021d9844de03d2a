//! Whole trees, as archives and by recursive copy.

use fuzz_host_checks::change::{Change, details, regular_files};
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_checks::{Format, SandboxModel};
use fuzz_host_sdk::{Check, Entry, Step, Tree, check, draw, generate};

const ARCHIVES: &str = "the API reference, Upload Archive and Download Archive";

pub const DOWNLOAD: Check = Check::new("download", "A downloaded tree has its files", |step| {
    let (mut model, folder) = (SandboxModel::new(step), generate::word());
    let mut changes = Change::creating(&under(&folder, &with_odd_names(regular_files())));
    changes.push(Change::file(
        &format!("{folder}-beside"),
        "not in the download",
    ));
    let big = draw::part(|| generate::printout_of(draw::size(66_000..=300_000)));
    changes.extend(big.map(|printout| Change::Fill(format!("{folder}/big"), printout)));
    model.change(changes);
    for &format in downloadable(step) {
        check::input(format.name(), || model.check_tree_download(&folder, format));
    }
    model.remove(&folder);
    model.check();
})
.promised_by(ARCHIVES);

/// Into an empty folder, and then over it: what is in both is replaced, and the rest stays.
pub const UPLOAD: Check = Check::new("upload", "An uploaded tree has its files", |step| {
    let (mut model, mut tree) = (SandboxModel::new(step), with_odd_names(regular_files()));
    tree.extend(draw::part(|| {
        (
            "big",
            Entry::file(generate::content_of(draw::size(66_000..=300_000))),
        )
    }));
    let update = Tree::from_iter([
        ("plain", Entry::file("1")),
        ("deep/added", Entry::file("2")),
    ]);
    for format in Format::ALL {
        check::input(format.name(), || {
            let folder = generate::name();
            model.upload_tree(&folder, &tree, format);
            draw::part(|| model.upload_tree(&folder, &update, format));
            model.clear();
        });
    }
})
.promised_by(ARCHIVES);

/// The path is longer than the 100 bytes that a classic tar header holds.
pub const LONG_ENTRY: Check = Check::new("long-entry", "An archive can have a long path", |step| {
    let mut model = SandboxModel::new(step);
    let tree = Tree::from_iter([(format!("{0}/{0}", "long".repeat(30)), Entry::file("far"))]);
    for format in Format::ARCHIVES {
        check::input(format.name(), || {
            model.upload_tree(format.name(), &tree, format);
            model.check_tree_download(format.name(), format);
        });
    }
})
.promised_by(ARCHIVES);

/// Over 100 files, yet few enough that listing them from inside fits the lowest output limit.
pub const MANY_ENTRIES: Check = Check::new("many-entries", "A tree can have many files", |step| {
    let file = |number: usize| (number.to_string(), Entry::file(number.to_string()));
    let tree: Tree = (0..draw::size(101..=140)).map(file).collect();
    let mut model = SandboxModel::new(step);
    model.upload_tree("m", &tree, draw::pick(&Format::ALL));
    model.check_tree_download("m", draw::pick(&Format::ARCHIVES));
    model.remove("m");
})
.promised_by(ARCHIVES);

pub const DETAILS: Check = Check::new(
    "details",
    "Links break no archive, and tar keeps modes",
    |step| {
        let (mut model, tree) = (SandboxModel::new(step), details());
        check::input("an upload", || model.upload_tree("in", &tree, Format::Tar));
        model.change(Change::creating(&under("out", &tree)));
        for &format in downloadable(step) {
            check::input(format.name(), || model.check_tree_download("out", format));
        }
        model.clear();
    },
);

pub const UNUSUAL_FILES: Check = Check::new(
    "unusual-files",
    "No kind of file hangs a download",
    |step| {
        let mut model = SandboxModel::new(step);
        model.add_unusual_files();
        for format in Format::ARCHIVES {
            check::input(format.name(), || {
                model.download_unusual_files(format.name())
            });
        }
        model.remove_unusual_files();
    },
);

pub const DEEP: Check = Check::new("deep", "Each command works far down", |step| {
    let folders = vec!["down"; draw::weighted(&[(1, 3), (2, 12), (4, 34)])].join("/");
    let (mut model, path) = (
        SandboxModel::new(step),
        format!("{folders}/{}", generate::word()),
    );
    model.make_folder(&folders);
    model.check();
    model.upload(&path, b"far down");
    model.check_download(&path);
    model.try_upload("made/on/the/way/file", b"with its folders");
    model.check();
    model.remove("down");
    model.check();
})
.promised_by(CHECKLIST);

pub const LONG_LISTING: Check =
    Check::new("long-listing", "A full folder is listed whole", |step| {
        SandboxModel::new(step).check_long_listing(draw::weighted(&[
            (1, 60),
            (3, 270),
            (2, 1_030),
        ]));
    });

pub const DRAWN_TREE: Check = Check::new("drawn-tree", "Any tree moves in and out", |step| {
    let mut model = SandboxModel::new(step);
    model.upload_tree("tree", &generate::tree(1..=12), draw::pick(&Format::ALL));
    model.check_tree_download("tree", draw::pick(downloadable(step)));
});

/// Leaves out `fs cp --recursive` for a CLI that parses what `find` prints, and so loses odd names.
fn downloadable(step: &Step) -> &'static [Format] {
    if step.cli_has_quirk("unsafe-tree-download") {
        &Format::ARCHIVES
    } else {
        &Format::ALL
    }
}

fn with_odd_names(mut tree: Tree) -> Tree {
    let short = generate::odd_names()
        .into_iter()
        .filter(|name| name.len() < 20);
    tree.extend(short.map(|name| (format!("odd/{name}"), Entry::file("odd"))));
    tree
}

fn under(folder: &str, tree: &Tree) -> Tree {
    let mut inside = Tree::from_iter([(folder, Entry::folder())]);
    inside.extend(
        tree.iter()
            .map(|(path, entry)| (format!("{folder}/{path}"), entry.clone())),
    );
    inside
}
