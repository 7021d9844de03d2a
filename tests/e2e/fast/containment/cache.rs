//! Compiled code is cached, and a cache in any state costs no more than time.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{World, plugins};

/// With a cache of its own, and one small plugin in place of the bundled ones.
fn world(cache: &str) -> World {
    let mut world = World::new();
    world.write("plugins/mine.wasm", plugins::minimal("mine", &[]));
    fs::create_dir(world.path("none")).unwrap();
    for (name, value) in [
        ("FUZZ_HOST_CACHE_DIR", cache),
        ("FUZZ_HOST_BUNDLED_DIR", "none"),
    ] {
        world.env.push((name.into(), value.into()));
    }
    world
}

#[track_caller]
fn compiles(world: &World) -> bool {
    let ran = world
        .run("run --local --driver api --actions mine")
        .exits(0);
    ran.prints("**Actions Passed**: 1")
        .stderr
        .contains("compiling mine.wasm")
}

#[test]
fn a_damaged_cache_is_not_used_and_is_mended() {
    let world = world("cache");
    assert_eq!([compiles(&world), compiles(&world)], [true, false]);
    for extension in ["cwasm", "index"] {
        let files = fs::read_dir(world.path("cache/compiled")).unwrap();
        let mut paths = files.map(|entry| entry.unwrap().path());
        let path = paths
            .find(|path| path.extension().unwrap() == extension)
            .unwrap();
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(path, bytes).unwrap();
        assert_eq!([compiles(&world), compiles(&world)], [true, false]);
    }
}

#[test]
fn code_that_others_could_have_written_is_never_loaded() {
    let shared = world("cache");
    assert!(compiles(&shared));
    fs::set_permissions(shared.path("cache/compiled"), Permissions::from_mode(0o777)).unwrap();
    assert!(compiles(&shared));

    let among_plugins = world("plugins");
    assert_eq!(
        [compiles(&among_plugins), compiles(&among_plugins)],
        [true, true]
    );
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    // A file in the way stops root too, which permissions do not.
    let world = world("in-the-way/cache");
    world.write("in-the-way", "");
    assert!(compiles(&world));
}
