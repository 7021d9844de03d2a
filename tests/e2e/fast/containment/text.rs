//! What a plugin writes stays text, and the secrets that it prints are masked.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::misbehaving;
use crate::support::Cloud;

/// No heading, image or HTML came from the plugin, and no mention stands outside code.
#[track_caller]
fn assert_inert(markdown: &str) {
    let (mut prose, mut in_code) = (String::new(), false);
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        let source = &markdown[range];
        match event {
            Event::Start(Tag::Image { .. }) | Event::Html(_) | Event::InlineHtml(_) => {
                panic!("{source}")
            }
            Event::Start(Tag::Heading { .. }) => assert!(!source.starts_with("# Owned")),
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(_) => in_code = false,
            Event::Text(text) if !in_code => prose += &text,
            _ => {}
        }
    }
    assert!(markdown.contains("Owned") && !markdown.contains('\x1b'));
    assert!(!prose.contains("@everyone"), "{prose}");
}

#[test]
fn hostile_text_stays_text_in_the_terminal_the_report_and_tasks() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    let ran = world
        .run("run --driver api --actions hostile-text -v")
        .exits(1);

    assert!(!ran.stderr.contains(['\x1b', '\x07']), "{:?}", ran.stderr);
    assert_inert(&ran.stdout);
    assert_inert(&world.run("list").exits(0).stdout);
    for kind in ["epic", "bug", "enhancement"] {
        let task = &cloud.tasks(kind)[0];
        assert_inert(task["description"].as_str().unwrap());
        assert!(!task["title"].as_str().unwrap().contains(char::is_control));
    }
}

#[test]
fn a_secret_of_the_sandbox_is_written_nowhere() {
    let cloud = Cloud::start("--behaviour dot-env");
    let world = misbehaving(&cloud, "");
    let ran = world
        .run("run --driver api --actions prints-secrets --out record -vv")
        .exits(1);

    let task = cloud.tasks("bug")[0].to_string();
    assert!(task.contains("AGENTUITY_SDK_KEY="), "{task}");

    let files = fs::read_dir(world.path("record")).unwrap();
    let files = files.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    for text in files.chain([ran.stdout, ran.stderr, task]) {
        assert!(!text.contains("0emulator0not0a0real0key0"), "{text}");
    }
}

#[test]
fn a_plugin_cannot_give_commands_to_a_ci_system() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    for format in ["markdown", "json"] {
        let run = format!("run --driver api --actions ci-commands --no-file -vv --format {format}");
        let ran = world.run(&run).exits(1).prints("error::owned");
        for line in ran.stdout.lines().chain(ran.stderr.lines()) {
            assert!(
                !line.trim_start().starts_with("::") && !line.contains("##["),
                "{line}"
            );
        }
    }
}

#[test]
fn a_record_grows_with_the_sum_of_calls_and_suggestions() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    world
        .run("run --driver api --actions many-suggestions --no-file --out record")
        .exits(0);
    // Its calls come to 200 kB. A copy of them in each suggestion would be 4 MB.
    let bytes = world.read("record/record.jsonl").len();
    assert!(bytes < 500_000, "{bytes}");
}
