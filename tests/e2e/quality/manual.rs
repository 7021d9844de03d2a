//! Every command that the manual prints works.

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag};

use crate::fast::manual::pages;
use crate::support::{Cloud, World, at_once};

/// The arguments of each line in a block of code that starts with `fuzz-host`.
fn printed_commands(page: &str) -> Vec<String> {
    let events = Parser::new(page).collect_vec();
    let blocks = events.split(|event| matches!(event, Event::Start(Tag::CodeBlock(_))));
    let code = blocks.skip(1).flat_map(|block| {
        block.iter().map_while(|event| match event {
            Event::Text(text) => Some(text.lines()),
            _ => None,
        })
    });
    code.flatten()
        .filter_map(|line| line.strip_prefix("fuzz-host ")?.split(['#', '>']).next())
        .map(str::to_owned)
        .collect()
}

/// A page's commands run in order in one folder, so a later one finds what an earlier one wrote.
#[test]
fn every_printed_command_works() {
    let pages = pages()
        .into_iter()
        .map(|(path, text)| (path, printed_commands(&text)));
    let pages = pages
        .filter(|(_, commands)| !commands.is_empty())
        .collect_vec();
    assert!(pages.iter().flat_map(|(_, commands)| commands).count() > 15);

    at_once(&pages, |(path, commands)| {
        let cloud = Cloud::start("");
        let mut world = World::on(&cloud);
        for (name, value) in [("DRIVER", "api"), ("PACE", "off"), ("COUNT", "1")] {
            world.env.push((format!("FUZZ_HOST_{name}"), value.into()));
        }
        for command in commands {
            // These would go on for minutes, or until they are interrupted.
            let shorter = match command {
                _ if command.contains("--duration") => "--duration 1ms",
                _ if command.contains("--actions all") => "--exclude B,C,D,E,F,G,H,J,K",
                _ if command.starts_with("emulator") => "--list",
                _ => "",
            };
            let ran = world.run(&format!("{command} {shorter}"));
            // The guide's plugins are built in the real tier. Here, nothing else may be missing.
            let lacks_plugin = path.ends_with("plugins.md")
                && [".wasm does not exist", "`my-checks-1`"]
                    .iter()
                    .any(|text| ran.stderr.contains(text));
            let meets_a_fault = command.contains("--fault") || command.starts_with("replay");
            assert!(
                ran.code == Some(0) || lacks_plugin || (ran.code == Some(1) && meets_a_fault),
                "{}: `fuzz-host {command}` exits with {:?}:\n{}",
                path.display(),
                ran.code,
                ran.stderr
            );
        }
    });
}
