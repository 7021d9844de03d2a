//! Each format, for each kind of job, and with text that could be mistaken for markup.

use engine::exit::Signal;
use engine::finding::{
    Blame, Filing, Finding, FindingType, Known, Minimal, Priority, TaskState, Triage,
};
use engine::plan::ActionRef;
use engine::record::samples::{Outcome, action, bug, finished, found, header, run};
use engine::record::{Event, Header, JobKind, Leftover, LocalSetup, RegionSweep, Resource, Sweep};
use proptest::prelude::*;
use pulldown_cmark::{Event as Piece, Options, Parser, Tag};
use serde_json::{Value, json};
use text::samples::hostile;

use super::*;

fn html(record: &Record) -> String {
    html::render(&View::of(record))
}

fn junit(record: &Record) -> String {
    junit::render(&View::of(record))
}

fn shrunk(bug: Finding) -> Finding {
    let minimal = Minimal {
        has_verdict: true,
        shows_as: None,
        typescript: Vec::new(),
        was_run: true,
        category: None,
        case: bug.case.clone(),
        script: ["printf a > in.txt".to_owned()]
            .into_iter()
            .chain(bug.commands.clone())
            .collect(),
        expected: "a".into(),
        actual: " a\n".into(),
    };
    let triage = Triage {
        lacks_direct_login: false,
        places: Vec::new(),
        reproduced: 1,
        attempts: 3,
        blame: Some(Blame::Service),
        minimal: Some(minimal),
    };
    Finding {
        triage: Some(triage),
        ..bug
    }
}

fn fail(bug: &Finding) -> (ActionRef, Outcome) {
    (bug.action.clone(), Outcome::Fail(Box::new(bug.clone())))
}

fn filed(finding: &Finding, filing: Filing) -> Event {
    Event::Filed {
        fingerprint: finding.fingerprint.clone(),
        filing,
    }
}

fn created(finding: &Finding, task: &str) -> Event {
    filed(finding, Filing::Created { task: task.into() })
}

fn clean_run() -> Record {
    finished(
        header(JobKind::Run),
        run(0, "usw", &[(action("A1"), Outcome::Pass)]),
    )
}

/// A run with one of everything.
fn eventful_run(header: Header) -> Record {
    let new = shrunk(bug('a', "B2"));
    let known = Finding {
        known: Some(Known::Task {
            id: "task_old".into(),
            state: TaskState::Open,
        }),
        ..bug('b', "A2")
    };
    let idea = |digit| Finding {
        finding_type: FindingType::Enhancement,
        priority: Priority::Low,
        label: "name the missing path".into(),
        ..bug(digit, "A1")
    };
    let ungranted = Finding {
        needs_grant: Some("[plugins.\"sample.wasm\"]\ngrants = [\"file\"]".into()),
        ..idea('e')
    };
    let steps = [
        (action("A1"), Outcome::Pass),
        fail(&known),
        (action("F7"), Outcome::Skip("there is no curl".into())),
        (
            action("A10"),
            Outcome::Error("panicked at src/lib.rs:3".into()),
        ),
        fail(&new),
        (action("G1"), Outcome::NotReached),
    ];
    let regions = [(
        "usc".to_owned(),
        RegionSweep {
            found: 3,
            deleted: 2,
            failed: 1,
        },
    )]
    .into();
    let mut events = vec![Event::Swept(Sweep {
        regions,
        snapshots_deleted: 1,
        failures: vec!["cannot delete sbx_0".into()],
    })];
    events.extend(run(0, "usw", &steps));
    events.extend(
        [idea('c'), idea('d'), ungranted]
            .iter()
            .flat_map(|finding| found(0, finding)),
    );
    events.extend([
        Event::Noted("pause gave `suspended`".into()),
        Event::Problem("sample.wasm panicked".into()),
        Event::Epic {
            id: "task_epic".into(),
            listed: true,
        },
        created(&new, "task_1"),
        created(&idea('c'), "task_2"),
        filed(&idea('d'), Filing::HeldBack),
    ]);
    finished(header, events)
}

fn campaign(runs: u64) -> Record {
    let bug = shrunk(bug('a', "B2"));
    // Runs end in any order.
    let events = (0..runs).rev().flat_map(|number| {
        let last = if number % 3 == 1 {
            fail(&bug)
        } else {
            (action("B2"), Outcome::Pass)
        };
        run(
            number,
            ["usw", "use"][number as usize % 2],
            &[
                (action("A10"), Outcome::Pass),
                (action("A2"), Outcome::Pass),
                last,
            ],
        )
    });
    finished(
        Header {
            files: false,
            ..header(JobKind::Campaign)
        },
        events,
    )
}

fn parsed(record: &Record) -> Value {
    serde_json::from_str(&json(record)).unwrap()
}

#[test]
fn a_clean_run_has_every_fixed_section() {
    insta::assert_snapshot!(markdown(&clean_run()));
}

#[test]
fn an_eventful_run_is_told_in_full() {
    let record = eventful_run(header(JobKind::Run));
    insta::assert_snapshot!("run_markdown", markdown(&record));
    // The cells are hundreds, and change with the command table.
    let mut json = parsed(&record);
    assert!(
        json["coverage"]["cells"].take()["missed"]
            .to_string()
            .contains("exec: paused")
    );
    insta::assert_snapshot!("run_json", format!("{json:#}"));
    insta::assert_snapshot!("run_junit", junit(&record));
}

#[test]
fn a_campaign_adds_up_its_runs() {
    let record = campaign(5);
    insta::assert_snapshot!("campaign_markdown", markdown(&record));
    let report = parsed(&record);
    assert_eq!(
        report["runs"][1],
        json!({ "number": 1, "seed": "8", "status": "FAILURE" })
    );
    assert_eq!(report["findings"][0]["count"], 2);
    assert_eq!(
        report["coverage"]["actions"]["B2"],
        json!({ "pass": 3, "fail": 2, "skip": 0, "error": 0 })
    );
    assert_eq!(report["coverage"]["not_run"], json!(["A1", "F7", "G1"]));
    assert!(html(&record).contains(r#"<td class="fail" title="2 pass, 1 fail">2/3 fail</td>"#));
}

#[test]
fn only_the_list_of_runs_grows_with_a_campaign() {
    let (small, large) = (campaign(500), campaign(5000));
    for format in [markdown, junit, html] {
        assert!(format(&large).len() < format(&small).len() * 11 / 10);
    }
    assert!(json(&large).len() < 5000 * 100);
}

#[test]
fn an_emulators_report_says_so_and_links_nothing() {
    let in_process = Header {
        local: Some(LocalSetup::default()),
        ..header(JobKind::Run)
    };
    let served = [
        "http://127.0.0.1:4000",
        "http://localhost:1/",
        "http://[::1]:2",
    ]
    .map(|endpoint| Header {
        endpoint: endpoint.into(),
        ..header(JobKind::Run)
    });
    for header in served.into_iter().chain([in_process]) {
        let record = eventful_run(header);
        for report in [markdown(&record), html(&record)] {
            assert!(
                report.contains("local emulator")
                    && report.contains("task_epic")
                    && !report.contains("app.agentuity.com")
            );
        }
    }
}

#[test]
fn a_replay_says_whether_the_bug_is_still_there() {
    for (step, verdict) in [
        (fail(&bug('a', "B2")), "The bug is still there."),
        ((action("B2"), Outcome::Pass), "The bug is gone."),
        ((action("B2"), Outcome::Skip("no".into())), "could not tell"),
    ] {
        let header = Header {
            sought: vec![bug('a', "B2").label],
            ..header(JobKind::Replay)
        };
        let report = markdown(&finished(header, run(0, "usw", &[step])));
        assert!(
            report.contains(verdict) && !report.contains("fuzz-host file"),
            "{report}"
        );
    }
}

#[test]
fn a_missing_epic_is_explained() {
    let new = bug('a', "B2");
    for (files, filing, why) in [
        (false, None, "filing off"),
        (true, None, "filing did not finish"),
        (
            true,
            Some(Filing::Failed {
                error: "HTTP 500".into(),
            }),
            "filing failed",
        ),
        (
            true,
            Some(Filing::Tracked {
                task: "task_1".into(),
            }),
            "already tracked",
        ),
    ] {
        let events = run(0, "usw", &[fail(&new)])
            .into_iter()
            .chain(filing.map(|filing| filed(&new, filing)));
        let report = markdown(&finished(
            Header {
                files,
                ..header(JobKind::Run)
            },
            events,
        ));
        assert!(
            report.contains(&format!("**Parent Task**: None — {why}\n")),
            "{report}"
        );
    }
}

#[test]
fn a_run_that_tested_nothing_warns() {
    let record = finished(
        header(JobKind::Run),
        run(0, "usw", &[(action("F7"), Outcome::Skip("no curl".into()))]),
    );
    assert!(
        markdown(&record).contains("Nothing was tested")
            && html(&record).contains("Nothing was tested")
    );
}

#[test]
fn junit_is_red_whenever_the_exit_is_not_zero() {
    let red =
        |record: &Record| junit(record).contains("<failure") || junit(record).contains("<error");
    let leftover = Leftover {
        resource: Resource::Sandbox,
        name: "fuzz-test-1".into(),
        id: None,
        region: "usw".into(),
        reason: "HTTP 500".into(),
    };
    let teardown_bug = Finding {
        action: ActionRef::phase("teardown", "Delete the sandbox"),
        ..bug('a', "")
    };
    for event in [
        Event::Left(leftover),
        Event::Problem("not logged in".into()),
        Event::Found(Box::new(teardown_bug)),
        Event::Epic {
            id: "task_1".into(),
            listed: false,
        },
        Event::Finished {
            wall_ms: 1,
            command_ms: 1,
            interrupted: Some(Signal::Interrupt),
        },
    ] {
        let mut record = clean_run();
        record.apply(event);
        assert!(red(&record), "{}", junit(&record));
    }
    let known = Finding {
        known: Some(Known::CliBug),
        ..bug('a', "B2")
    };
    for fail_on_known in [false, true] {
        let record = finished(
            Header {
                fail_on_known,
                ..header(JobKind::Run)
            },
            run(0, "usw", &[fail(&known)]),
        );
        assert_eq!(red(&record), fail_on_known);
    }
}

#[test]
fn a_step_summary_is_cut_to_fit_outside_any_code_block() {
    let report = markdown(&eventful_run(header(JobKind::Run)));
    assert!(step_summary::cut_to_fit(&report, usize::MAX).contains("**Status**: FAILURE  \n"));
    for max_bytes in (0..report.len()).step_by(17) {
        let summary = step_summary::cut_to_fit(&report, max_bytes);
        assert!(
            summary.len() <= max_bytes && summary.matches("```").count().is_multiple_of(2),
            "{summary}"
        );
        assert!(summary.is_empty() || summary.contains("does not fit"));
    }
}

/// A record in which every string from the service or from a plugin holds `text`.
fn record_of(text: &str, kind: JobKind) -> Record {
    let own = || format!("{text}x");
    let action = ActionRef {
        category: own(),
        description: own(),
        plugin: own(),
        ..action("B2")
    };
    let bug = shrunk(Finding {
        label: own(),
        action: action.clone(),
        output: own(),
        actual: format!("{text}\nx"),
        session_id: Some(own()),
        commands: vec![own()],
        needs_grant: Some(own()),
        ..bug('a', "B2")
    });
    let mut events = run(0, &own(), &[(action, Outcome::Error(own())), fail(&bug)]);
    events.extend([
        Event::Noted(own()),
        Event::Problem(own()),
        filed(&bug, Filing::Failed { error: own() }),
    ]);
    finished(
        Header {
            cli_version: Some(own()),
            ..header(kind)
        },
        events,
    )
}

/// The elements of a Markdown page, in order.
fn outline(markdown: &str) -> Vec<String> {
    let element = |piece| match piece {
        Piece::Start(Tag::CodeBlock(_)) => Some("code".to_owned()),
        Piece::Text(_) | Piece::Code(_) | Piece::End(_) => None,
        other => Some(format!("{other:?}")),
    };
    Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    )
    .filter_map(element)
    .collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn foreign_text_adds_no_element_to_any_format(text in hostile(), campaign: bool) {
        let kind = if campaign { JobKind::Campaign } else { JobKind::Run };
        let (record, harmless) = (record_of(&text, kind), record_of("x", kind));
        prop_assert_eq!(outline(&markdown(&record)), outline(&markdown(&harmless)));
        // Backticks set words as code, which is harmless.
        let tags = |page: String| page.replace("<code>", "").replace("</code>", "").matches('<').count();
        for format in [html, junit] {
            prop_assert_eq!(tags(format(&record)), tags(format(&harmless)));
        }
        for (_, render) in FORMATS {
            prop_assert!(!render(&View::of(&record)).contains(text::is_hidden));
        }
        prop_assert_eq!(&parsed(&record)["findings"][0]["output"], &format!("{text}x"));
    }
}
