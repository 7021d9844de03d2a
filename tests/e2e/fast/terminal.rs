//! What reaches a terminal, a pipe, a shell and a CI log.

use std::process::Stdio;

use crate::support::{BINARY, Finish, Running, World};

const RUN: &str = "run --local --driver api --pace off --actions A1,A2";

/// All that a terminal would be sent.
fn on_terminal(world: &World, arguments: &str) -> String {
    let mut script = world.program("script");
    let command = format!("stty cols 120 rows 40; {BINARY} {arguments} >/dev/null");
    script
        .env("TERM", "xterm")
        .args(["-qec", &command, "/dev/null"]);
    script.finish().exits(0).stdout
}

#[test]
fn progress_is_live_and_in_colour_on_a_terminal_only() {
    const GREEN: &str = "\x1b[32m";
    const ERASE_LINE: &str = "\x1b[2K";
    let mut world = World::new();
    let shown = on_terminal(&world, RUN);
    assert!(
        shown.contains(GREEN) && shown.contains(ERASE_LINE),
        "{shown:?}"
    );

    let piped = world.run(RUN).exits(0).says("PASS 2/2");
    assert!(!piped.stderr.contains('\x1b'));

    world.env.push(("NO_COLOR".into(), "1".into()));
    let plain = on_terminal(&world, RUN);
    assert!(
        plain.contains("PASS") && !plain.contains(GREEN),
        "{plain:?}"
    );
}

#[test]
fn verbose_shows_each_command_and_its_time() {
    let stderr = World::new().run(&format!("{RUN} -v")).exits(0).stderr;
    let timed = stderr
        .lines()
        .filter(|line| line.contains(" ms ") && line.contains("sandbox exec"));
    assert_eq!(timed.count(), 3, "two actions and the probe:\n{stderr}");
}

#[test]
fn a_closed_pipe_changes_nothing_else() {
    let world = World::new();
    for arguments in ["list", "completions bash", "emulator --list", "--help", RUN] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = world.command(arguments);
        command
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer);
        assert_eq!(
            Running::start(&mut command).wait().code,
            Some(0),
            "{arguments}"
        );
    }
}

#[test]
fn under_github_actions_the_report_is_the_step_summary() {
    let mut world = World::new();
    world.write("summary.md", "An earlier step\n");
    world
        .env
        .push(("GITHUB_STEP_SUMMARY".into(), "summary.md".into()));
    world.run(RUN).exits(0);
    let summary = world.read("summary.md");
    assert!(summary.starts_with("An earlier step\n") && summary.contains("**Status**: SUCCESS"));
}

#[test]
fn bash_completes_subcommands_and_flags() {
    let world = World::new();
    world.write("completions", world.run("completions bash").exits(0).stdout);
    let script = r#". ./completions; COMP_WORDS=(fuzz-host campaign --sh); COMP_CWORD=2
        $(complete -p fuzz-host | grep -o '_fuzz[^ ]*') fuzz-host --sh campaign; echo "${COMPREPLY[@]}""#;
    let completed = world.program("bash").args(["-c", script]).finish();
    assert_eq!(completed.stdout, "--shard\n", "{}", completed.stderr);
}

#[test]
fn every_help_has_an_example() {
    let world = World::new();
    let help = world.run("--help").exits(0).prints("Examples:").stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert_eq!(names.len(), 15);
    for name in names {
        world
            .run(&format!("{name} --help"))
            .exits(0)
            .prints("Example")
            .prints(&format!("fuzz-host {name}"));
    }
}

#[test]
fn a_result_that_cannot_be_written_is_no_success() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let world = World::new();
    let mut command = world.command("completions bash");
    Running::start(command.stdout(full).stderr(Stdio::piped()))
        .wait()
        .exits(2)
        .says("cannot write to stdout");
}
