//! Sample events and records for tests.

use serde_json::json;

use super::*;
use crate::draw::Tape;
use crate::finding::{Case, Finding};
use crate::plan::{ActionRef, Focus, Plan, PlannedStep, SandboxSpec, Seed};

pub fn header(kind: JobKind) -> Header {
    serde_json::from_value(json!({
        "format_version": FORMAT_VERSION, "id": "20260301-120000-ab12", "kind": kind,
        "started_at": "2026-03-01T12:00:00Z", "tool_version": "0.1.0", "seed": "18446744073709551615",
        "endpoint": "https://catalyst.example.test", "driver": DriverKind::Cli, "cli_version": "2.0.21",
        "test_org": "org_test", "file_org": "org_file", "files": kind != JobKind::Replay,
        "fail_on_known": false, "actions": ["A1", "A10", "A2", "B2", "F7", "G1"],
    }))
    .unwrap()
}

pub fn action(id: &str) -> ActionRef {
    ActionRef {
        id: id.into(),
        category: if id.starts_with('A') {
            "Execution"
        } else {
            "Files"
        }
        .into(),
        description: format!("Does what {id} does"),
        plugin: "sample.wasm".into(),
        sha256: "5a".repeat(32),
        bundled: true,
    }
}

fn sandbox(region: &str) -> SandboxSpec {
    SandboxSpec {
        region: region.into(),
        runtime: "bun:1".into(),
        memory: "500Mi".into(),
        cpu: "500m".into(),
        disk: "1Gi".into(),
        lacks_network: false,
    }
}

/// A new bug of high priority, whose fingerprint is made of `digit`.
pub fn bug(digit: char, action_id: &str) -> Finding {
    serde_json::from_value(json!({
        "fingerprint": format!("fh1-{}", digit.to_string().repeat(12)), "type": "bug", "priority": "high",
        "label": "a copied file keeps its bytes", "action": action(action_id), "seed": "7",
        "sandbox": sandbox("usw"), "sandbox_id": "sbx_1", "expected": "4 bytes", "actual": "3 bytes",
        "exit_code": 0, "output": "{\"bytesTransferred\":3}", "session_id": "sess_1",
        "commands": ["agentuity cloud sandbox fs cp in.txt sbx_1:in.txt"],
        "case": Case { sandbox: sandbox("usw"), steps: Vec::new(), way: Default::default() },
    }))
    .unwrap()
}

/// How a planned step goes.
#[derive(Clone)]
pub enum Outcome {
    Pass,
    Fail(Box<Finding>),
    Skip(String),
    Error(String),
    NotReached,
}

/// The events of one run, from its plan to its end.
pub fn run(run: u64, region: &str, steps: &[(ActionRef, Outcome)]) -> Vec<Event> {
    let planned = steps.iter().map(|(action, _)| PlannedStep {
        action: action.clone(),
        selection: Default::default(),
        pause_ms: 0,
    });
    let plan = Plan {
        seed: Seed(run + 7),
        sandbox: sandbox(region),
        focus: Focus::Even,
        steps: planned.collect(),
    };
    let mut events = vec![
        Event::Planned { run, plan },
        Event::SandboxReady {
            run,
            id: format!("sbx_{}", run + 1),
        },
    ];
    let mut status = Status::Success;
    for (action, outcome) in steps {
        let (result, reason, bug) = match outcome {
            Outcome::Pass => (StepResult::Pass, None, None),
            Outcome::Fail(bug) => (StepResult::Fail, Some(&bug.label), Some(bug)),
            Outcome::Skip(reason) => (StepResult::Skip, Some(reason), None),
            Outcome::Error(reason) => (StepResult::Error, Some(reason), None),
            Outcome::NotReached => continue,
        };
        let command = json!({
            "name": "exec", "lines": ["agentuity cloud sandbox exec sbx_1 -- true"], "start_ms": 100,
            "duration_ms": 1900, "exit_code": 0, "output": bug.map_or("{}", |bug| &bug.output),
        });
        events.push(Event::StepStarted {
            run,
            action: action.clone(),
        });
        events.push(Event::Command {
            run,
            command: serde_json::from_value(command).unwrap(),
        });
        let step = json!({
            "result": result, "duration_ms": 2100, "reason": reason, "assertions": 1, "log": "",
            "fingerprint": bug.map(|bug| &bug.fingerprint), "tape": Tape::default(),
        });
        events.push(Event::StepEnded {
            run,
            step: serde_json::from_value(step).unwrap(),
        });
        if let Some(bug) = bug {
            events.extend(found(run, bug));
            if bug.known.is_none() {
                status = Status::Failure;
            }
        }
    }
    let probe = Probe {
        result: StepResult::Pass,
        details: "sandbox not found".into(),
    };
    let timings_us = [
        ("exec".to_owned(), vec![480_000, 520_000, 1_900_000]),
        ("create".to_owned(), vec![2_400_000]),
    ]
    .into();
    events.extend([
        Event::Probed { run, probe },
        Event::RunEnded {
            run,
            status,
            sandboxes: 1,
            sandbox_ms: 30_000,
            timings_us,
            retried: [("502".to_owned(), 1)].into(),
            medians_us: Default::default(),
            was_down: false,
        },
    ]);
    events
}

/// The events of a finding that a run sees for the first time.
pub fn found(run: u64, finding: &Finding) -> [Event; 2] {
    [
        Event::Found(Box::new(finding.clone())),
        Event::Seen {
            run,
            fingerprint: finding.fingerprint.clone(),
            input: None,
            at: None,
        },
    ]
}

/// The record of a job that had these events and then finished.
pub fn finished(header: Header, events: impl IntoIterator<Item = Event>) -> Record {
    let mut record = Record::new(header);
    events.into_iter().for_each(|event| record.apply(event));
    record.apply(Event::Finished {
        wall_ms: 31_000,
        command_ms: 30_500,
        interrupted: None,
    });
    record
}
