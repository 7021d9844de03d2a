//! A record that a full disk, a kill or a signal has cut short is not taken for whole.

use rustix::process::Signal;

use super::filing::RUN;
use crate::support::{BINARY, Cloud, Finish, World, at_once, wait_until};

#[test]
fn a_record_that_a_full_disk_cut_short_is_neither_filed_in_full_nor_replayed_green() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let script = format!(
        "trap '' XFSZ; ulimit -f 2; exec \"$0\" {RUN} --actions A1,A2 --no-file --out record"
    );
    let ran = world.program("bash").args(["-c", &script, BINARY]).finish();
    ran.exits(2).says("cannot write to");
    for command in ["file", "replay"] {
        world
            .run(&format!("{command} record"))
            .exits(2)
            .says("the disk was full");
    }
}

/// Copies the record to `cut`, with only `kept` bytes of each line that has this start.
fn copy_cut(world: &World, record: &str, start: &str, kept: usize) {
    let record = world.read(&format!("{record}/record.jsonl"));
    let cut = |line: &str| match line.starts_with(start) {
        true => format!("{}\n", &line[..kept]),
        false => format!("{line}\n"),
    };
    world.write(
        "cut/record.jsonl",
        record.lines().map(cut).collect::<String>(),
    );
}

#[test]
fn a_record_that_has_lost_a_line_is_not_green() {
    let world = World::new();
    world
        .run(&format!("{RUN} --local --actions F7 --out whole"))
        .exits(2);
    copy_cut(&world, "whole", r#"{"problem":"#, 20);
    world
        .run("report cut")
        .exits(2)
        .prints("what it said is lost");
}

#[test]
fn a_record_that_has_lost_a_finding_or_its_last_steps_is_not_green() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out found"))
        .exits(1);
    copy_cut(&world, "found", r#"{"found""#, 50);
    world.run("report cut").exits(2).prints("a finding is lost");
    world.run("file cut").exits(2);
    world.run("replay cut").exits(2).says("a finding is lost");

    cloud.plant(&["exec-hangs"]);
    let run = world.spawn(&format!("{RUN} --actions A1 --out interrupted"));
    world.await_event("interrupted", "step-started");
    run.signal(Signal::TERM);
    run.wait().exits(143);
    world
        .run("replay interrupted")
        .exits(2)
        .says("stopped early");
}

#[test]
fn a_killed_run_with_several_jobs_may_lack_findings() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let running = world.spawn(&format!(
        "{RUN} --jobs 2 --actions A20.quiet-minute,A2 --out killed"
    ));
    world.await_event("killed", "sandbox-ready");
    running.signal(Signal::KILL);
    running.wait();
    world.run("file killed").exits(2).says("may lack findings");
}

#[test]
fn a_run_that_is_stopped_while_it_examines_a_failure_may_lack_findings() {
    at_once(&[Signal::KILL, Signal::TERM], |&signal| {
        let cloud = Cloud::start("--fault exit-code-zero --latency 1s");
        let world = World::on(&cloud);
        let running = world.spawn(&format!("{RUN} --actions A2 --out stopped"));
        world.await_event("stopped", "failing");
        running.signal(signal);
        running.wait();
        world
            .run("file stopped")
            .exits(2)
            .says("may lack findings")
            .prints("the job did not finish");
    });
}

#[test]
fn a_signal_that_drops_a_bug_before_its_turn_does_not_make_filing_green() {
    let cloud = Cloud::start("--fault plus-becomes-space,percent-decoded-twice --latency 100ms");
    let world = World::on(&cloud);
    let running = world.spawn(&format!(
        "{RUN} --actions B11 --keep-going --deadline 5m --out stopped"
    ));
    wait_until("the sandbox after the first bug", || {
        let record = world.read("stopped/record.jsonl");
        record.matches("{\"sandbox-ready\":").count() > 1
    });
    running.signal(Signal::TERM);
    running.wait();
    world.run("file stopped").exits(2).says("may lack findings");
}
