//! Whole trees, as archives and by recursive copy.

use fuzz_host_checks::change::{Change, varied_tree};
use fuzz_host_checks::{Format, SandboxModel};
use fuzz_host_sdk::{Entry, Step, Tree, draw, generate};

pub fn all(step: &Step) {
    let mut model = SandboxModel::new(step);
    let mut tree = varied_tree();
    // A path longer than the 100 bytes that a classic tar header holds.
    tree.extend(draw::part(|| {
        (format!("{0}/{0}", "long".repeat(30)), Entry::file("far"))
    }));
    tree.extend(
        generate::odd_names()
            .iter()
            .filter(|name| name.len() < 20)
            .map(|name| (format!("odd/{name}"), Entry::file("odd"))),
    );
    draw::part(|| downloads(step, &mut model, &tree));
    tree.extend(draw::part(|| {
        let content = generate::content_of(draw::size(66_000..=300_000));
        ("big", Entry::file(content))
    }));
    for format in Format::ALL {
        draw::part(|| uploads(&mut model, &tree, format));
    }
    draw::part(|| many_entries(&mut model));
    draw::part(|| {
        model.add_unusual_files();
        model.download_unusual_files(draw::pick(&["tar.gz", "zip"]));
        model.remove_unusual_files();
    });
    draw::part(|| deep(&mut model));
    draw::part(|| model.check_long_listing(draw::weighted(&[(1, 60), (3, 270), (2, 1_030)])));
}

pub fn drawn(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.upload_tree("tree", &generate::tree(1..=12), draw::pick(&Format::ALL));
    model.check_tree_download("tree", draw::pick(downloadable(step)));
}

/// Leaves out `fs cp --recursive` for a CLI that parses what `find` prints, and so loses odd names.
fn downloadable(step: &Step) -> &'static [Format] {
    if step.cli_has_quirk("unsafe-tree-download") {
        &Format::ARCHIVES
    } else {
        &Format::ALL
    }
}

fn downloads(step: &Step, model: &mut SandboxModel, tree: &Tree) {
    let folder = generate::name();
    let inside: Tree = tree
        .iter()
        .map(|(path, entry)| (format!("{folder}/{path}"), entry.clone()))
        .collect();
    let mut changes = Change::creating(&inside);
    let beside = format!("{folder}-beside");
    changes.push(Change::file(&beside, "not in the download"));
    changes.extend(draw::part(|| {
        let printout = generate::printout_of(draw::size(66_000..=300_000));
        Change::Fill(format!("{folder}/big"), printout)
    }));
    model.change(changes);
    for &format in downloadable(step) {
        draw::part(|| model.check_tree_download(&folder, format));
    }
    model.remove(&folder);
    model.check();
}

/// Into an empty folder, and then over it: what is in both is replaced, and the rest stays.
fn uploads(model: &mut SandboxModel, tree: &Tree, format: Format) {
    let folder = generate::name();
    model.upload_tree(&folder, tree, format);
    draw::maybe(0.6, || {
        let update =
            Tree::from_iter([("plain", Entry::file("1")), ("app/added", Entry::file("2"))]);
        model.upload_tree(&folder, &update, format);
    });
    if model.tree().get(&folder).is_some() {
        model.remove(&folder);
        model.check();
    }
}

/// Over 100 files, yet few enough that listing them from inside fits the lowest output limit.
fn many_entries(model: &mut SandboxModel) {
    let file = |number: usize| (number.to_string(), Entry::file(number.to_string()));
    let tree: Tree = (0..draw::size(101..=140)).map(file).collect();
    model.upload_tree("m", &tree, draw::pick(&Format::ALL));
    model.check_tree_download("m", draw::pick(&Format::ARCHIVES));
    model.remove("m");
}

fn deep(model: &mut SandboxModel) {
    let folders = vec!["down"; draw::weighted(&[(1, 3), (2, 12), (4, 34)])].join("/");
    let path = format!("{folders}/{}", generate::name());
    model.make_folder(&folders);
    model.check();
    model.upload(&path, &generate::content(100));
    model.check_download(&path);
    model.try_upload(
        &format!("made/on/the/way/{}", generate::name()),
        b"with its folders",
    );
    model.check();
    model.remove("down");
    model.check();
}
