//! Every fault and behaviour really changes what a client sees. The scenarios are in switches.txt.

use std::collections::{HashMap, HashSet};
use std::io::{Cursor, Write};
use std::sync::LazyLock;
use std::time::Duration;

use emulator::{Options, faults};
use futures::{StreamExt, stream};
use regex::Regex;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::World;
use crate::support::client::*;

/// Faults that take minutes to show.
const UNTRIED: [&str; 2] = ["long-poll-gives-up", "quiet-command-cut-off"];
/// Faults that keep their scenario waiting, as those do whose names say that they hang.
const KEEP_WAITING: [&str; 6] = [
    "output-waits-for-stdin",
    "run-stream-never-closes",
    "jobs-stay-frozen-after-resume",
    "slow-get",
    "idle-timeout-ignored",
    "idle-timeout-lost-on-resume",
];
/// A healthy step takes two seconds at most, so one that takes this long has hung.
const HUNG: Duration = Duration::from_secs(8);

struct Scenario {
    switches: Vec<&'static str>,
    steps: Vec<&'static str>,
}

fn scenarios() -> impl Iterator<Item = Scenario> {
    include_str!("switches.txt")
        .split("\n\n")
        .skip(1)
        .map(|block| {
            let (headings, steps): (Vec<_>, Vec<_>) =
                block.lines().partition(|line| line.starts_with('='));
            Scenario {
                switches: headings
                    .iter()
                    .flat_map(|line| line.split(' ').skip(1))
                    .collect(),
                steps,
            }
        })
}

#[test]
fn every_fault_and_behaviour_has_a_scenario() {
    let tried: Vec<_> = scenarios()
        .flat_map(|scenario| scenario.switches)
        .chain(UNTRIED)
        .collect();
    let listed = World::new().report("emulator --list", 0);
    let mut missing = [
        column(&listed["faults"], "name"),
        column(&listed["behaviours"], "name"),
    ]
    .concat();
    missing.retain(|name| !tried.contains(&name.as_str()));
    assert_eq!(missing, ["all", "mixed"], "only the two groups have none");
}

/// Every step has a time-out, `HUNG`.
#[tokio::test(flavor = "multi_thread")]
async fn every_switch_changes_the_transcript_of_its_scenario() {
    let check = async |Scenario { switches, steps }| {
        let (healthy, again) = tokio::join!(play(&steps, None, &[]), play(&steps, None, &[]));
        assert_eq!(healthy, again, "a healthy emulator repeats itself");
        assert!(!healthy.iter().any(|line| is_failure(line)), "{healthy:#?}");
        let complaints = switches.iter().map(async |switch| {
            let fault = faults().find(|fault| fault.name == *switch);
            match repeatable_change(&steps, switch, &healthy).await {
                None => Some(format!("{switch} changes nothing")),
                Some(line) if fault.is_none() && is_failure(&line) => {
                    Some(format!("{switch} is a behaviour, and gives {line}"))
                }
                Some(line) if line == "hung" && !may_hang(switch) => {
                    Some(format!("{switch} gives {line}"))
                }
                Some(_) => None,
            }
        });
        let complaints = futures::future::join_all(complaints).await;
        let complaints = Vec::from_iter(complaints.into_iter().flatten());
        (Scenario { switches, steps }, complaints)
    };
    let results: Vec<_> = stream::iter(scenarios())
        .map(check)
        .buffer_unordered(12)
        .collect()
        .await;
    // A change that lasts only a moment is easily missed among so many, so these get a turn alone.
    for (scenario, _) in results.into_iter().filter(|(_, it)| !it.is_empty()) {
        assert_eq!(check(scenario).await.1, [""; 0]);
    }
}

#[apply(async_test!)]
async fn a_switch_that_its_scenario_never_meets_counts_as_no_change() {
    let steps = ["sh echo text", "GET /sandbox/$S"];
    let healthy = play(&steps, None, &[]).await;
    for switch in ["task-create-fails", "cp-no-parents"] {
        assert_eq!(repeatable_change(&steps, switch, &healthy).await, None);
    }
}

fn is_failure(line: &str) -> bool {
    line.starts_with("500") || line == "hung"
}

/// From any other switch, `hung` would only show that the machine is busy.
fn may_hang(switch: &str) -> bool {
    switch.ends_with("-hangs") || KEEP_WAITING.contains(&switch)
}

/// The first result that differs from the healthy one, if two plays give the same.
///
/// One play is no proof, since a busy machine can change a result too. It can also miss a change
/// that lasts only a moment, so there are several tries.
async fn repeatable_change(steps: &[&str], switch: &str, healthy: &[String]) -> Option<String> {
    let mut seen = HashSet::new();
    for _ in 0..4 {
        let play = || play(steps, Some(switch), healthy);
        for mut transcript in <[_; 2]>::from(tokio::join!(play(), play())) {
            if transcript != healthy && !seen.insert(transcript.last().cloned()) {
                return transcript.pop();
            }
        }
    }
    None
}

/// Plays the steps, up to the first whose result is not the expected one.
async fn play(steps: &[&str], switch: Option<&str>, expected: &[String]) -> Vec<String> {
    static CHANGING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"_[0-9a-f]{24,}|127.0.0.1:\d+|\d{4}-[\d-]+[T ][\d:.]+|"durationMs":\d+"#)
            .unwrap()
    });
    let (faults, behaviours) = switch
        .map(String::from)
        .into_iter()
        .partition(|name| faults().any(|fault| fault.name == name));
    let (emulator, client) = start_with(Options {
        faults,
        behaviours,
        ..options()
    })
    .await;
    let mut player = Player {
        client,
        ids: HashMap::new(),
    };
    let mut transcript = Vec::new();
    let repeated = steps.iter().flat_map(|step| {
        match step
            .split_once(' ')
            .map(|(count, rest)| (count.parse(), rest))
        {
            Some((Ok(count), rest)) => vec![rest; count],
            _ => vec![*step],
        }
    });
    for step in ["POST /sandbox {}"].into_iter().chain(repeated) {
        let result = tokio::time::timeout(HUNG, player.step(step))
            .await
            .unwrap_or("hung".into());
        transcript.push(CHANGING.replace_all(&result, "…").into_owned());
        if switch.is_some() && !expected.starts_with(&transcript) {
            break;
        }
    }
    emulator.shutdown().await;
    transcript
}

struct Player {
    client: Client,
    ids: HashMap<&'static str, String>,
}

impl Player {
    async fn step(&mut self, step: &str) -> String {
        let step = step.replace("$I", self.ids.get("$I").map_or("", String::as_str));
        match step.split_once(' ').unwrap() {
            ("sh", script) => {
                self.execute("/sandbox/$S/execute", &shell(script).to_string())
                    .await
            }
            ("sh-long", script) => {
                let padded = shell(&format!("{script:4096}"));
                self.execute("/sandbox/$S/execute", &padded.to_string())
                    .await
            }
            ("exec", body) => self.execute("/sandbox/$S/execute", body).await,
            ("exec-new", body) => self.execute("/sandbox", body).await,
            ("sleep", ms) => {
                tokio::time::sleep(Duration::from_millis(ms.parse().unwrap())).await;
                String::new()
            }
            ("upload-large", path) => {
                let body = json!({"files": [{"path": path, "content": "eHh4".repeat(400_000)}]});
                self.request("POST", "/fs/$S", body.to_string()).await.0
            }
            ("upload-zip", folder) => {
                let path = format!("/fs/upload/$S?path={folder}");
                self.request("POST", &path, large_zip("f")).await.0
            }
            ("upload-build", name) => self.request("PUT", "/uploads/$N", large_zip(name)).await.0,
            (method, rest) => {
                let (path, body) = rest.split_once(' ').unwrap_or((rest, ""));
                self.request(method, path, body.to_owned()).await.0
            }
        }
    }

    async fn execute(&mut self, path: &str, body: &str) -> String {
        match self.request("POST", path, body.to_owned()).await {
            (shown, started) if started["executionId"].is_string() => {
                let Ran {
                    record,
                    stdout,
                    stderr,
                } = self.client.finish(&started).await;
                format!("{shown} {record} {stdout:?} {stderr:?}")
            }
            (shown, _) => shown,
        }
    }

    async fn request(
        &mut self,
        method: &str,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> (String, Value) {
        let path = self
            .ids
            .iter()
            .fold(path.to_owned(), |path, (name, id)| path.replace(name, id));
        let answer = self.client.send(method, &path, body).await;
        for (name, field) in [("$S", "sandboxId"), ("$J", "jobId"), ("$N", "snapshotId")] {
            self.ids.extend(
                answer.json["data"][field]
                    .as_str()
                    .map(|id| (name, id.to_owned())),
            );
        }
        self.ids
            .extend(answer.json["id"].as_str().map(|id| ("$I", id.to_owned())));
        if let Some(id) = answer.json["data"]["executionId"].as_str() {
            self.ids.entry("$E").or_insert_with(|| id.to_owned());
        }
        let shown = format!(
            "{} {} {}",
            answer.status,
            answer.session.is_some(),
            answer
                .bytes
                .escape_ascii()
                .to_string()
                .replace("\\\"", "\"")
        );
        (shown, answer.json["data"].clone())
    }
}

/// An archive of over 64 KiB that holds one file.
fn large_zip(name: &str) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    zip.start_file(name, stored).unwrap();
    zip.write_all(&b"x".repeat(70_000)).unwrap();
    zip.finish().unwrap().into_inner()
}
