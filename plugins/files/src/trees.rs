//! Whole trees, as archives and by recursive copy.

use fuzz_host_checks::change::{Change, varied_tree};
use fuzz_host_checks::{Format, Mirror};
use fuzz_host_sdk::{Entry, Step, Tree, draw, generate};

pub fn all(step: &Step) {
    let mut mirror = Mirror::new(step);
    let mut tree = varied_tree();
    // Past the 100 bytes that the oldest tar header holds.
    tree.extend(draw::part(|| {
        (format!("{0}/{0}", "long".repeat(30)), Entry::file("far"))
    }));
    tree.extend(
        generate::odd_names()
            .iter()
            .filter(|name| name.len() < 20)
            .map(|name| (format!("odd/{name}"), Entry::file("odd"))),
    );
    draw::part(|| downloads(step, &mut mirror, &tree));
    tree.extend(draw::part(|| {
        (
            "big",
            Entry::file(generate::content_of(draw::size(66_000..=300_000))),
        )
    }));
    for format in Format::ALL {
        draw::part(|| uploads(&mut mirror, &tree, format));
    }
    draw::part(|| many_entries(&mut mirror));
    draw::part(|| {
        mirror.add_oddities();
        mirror.download_oddities(draw::pick(&["tar.gz", "zip"]));
        mirror.remove_oddities();
    });
    draw::part(|| deep(&mut mirror));
    draw::part(|| mirror.check_long_listing(draw::weighted(&[(1, 60), (3, 270), (2, 1_030)])));
}

pub fn drawn(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.upload_tree("tree", &generate::tree(1..=12), draw::pick(&Format::ALL));
    mirror.check_tree_download("tree", draw::pick(downloadable(step)));
}

/// CLI 1.x copies a tree out by reading what `find` prints, which loses odd names.
fn downloadable(step: &Step) -> &'static [Format] {
    if step
        .cli_version()
        .is_some_and(|version| version.starts_with("1."))
    {
        &Format::ALL[..2]
    } else {
        &Format::ALL
    }
}

fn downloads(step: &Step, mirror: &mut Mirror, tree: &Tree) {
    let folder = generate::name();
    let inside: Tree = tree
        .iter()
        .map(|(path, entry)| (format!("{folder}/{path}"), entry.clone()))
        .collect();
    let mut changes = Change::planting(&inside);
    changes.push(Change::Put(
        format!("{folder}-beside"),
        Entry::file("not in the download"),
    ));
    changes.extend(draw::part(|| {
        Change::Fill(
            format!("{folder}/big"),
            generate::printout_of(draw::size(66_000..=300_000)),
        )
    }));
    mirror.change(changes);
    for &format in downloadable(step) {
        draw::part(|| mirror.check_tree_download(&folder, format));
    }
    mirror.remove(&folder);
    mirror.check();
}

/// Into an empty folder, and then over it: what is in both is replaced, and the rest stays.
fn uploads(mirror: &mut Mirror, tree: &Tree, format: Format) {
    let folder = generate::name();
    mirror.upload_tree(&folder, tree, format);
    draw::maybe(0.6, || {
        let update =
            Tree::from_iter([("plain", Entry::file("1")), ("app/added", Entry::file("2"))]);
        mirror.upload_tree(&folder, &update, format);
    });
    if mirror.tree().get(&folder).is_some() {
        mirror.remove(&folder);
        mirror.check();
    }
}

/// As many as a listing from inside can show within the least output limit.
fn many_entries(mirror: &mut Mirror) {
    let file = |number: usize| (number.to_string(), Entry::file(number.to_string()));
    let tree: Tree = (0..draw::size(101..=140)).map(file).collect();
    mirror.upload_tree("m", &tree, draw::pick(&Format::ALL));
    mirror.check_tree_download("m", draw::pick(&Format::ALL[..2]));
    mirror.remove("m");
}

fn deep(mirror: &mut Mirror) {
    let folders = vec!["down"; draw::weighted(&[(1, 3), (2, 12), (4, 34)])].join("/");
    let path = format!("{folders}/{}", generate::name());
    mirror.make_folder(&folders);
    mirror.check();
    mirror.upload(&path, &generate::content(100));
    mirror.check_download(&path);
    mirror.try_upload(
        &format!("made/on/the/way/{}", generate::name()),
        b"with its folders",
    );
    mirror.check();
    mirror.remove("down");
    mirror.check();
}
