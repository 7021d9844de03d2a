//! Every command goes through the real CLI and through the `api` driver, each against an emulator
//! of its own, and the two must send the same requests and give the same replies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use agentuity::command::{Call, Drivers, Op, Reply, Trouble};
use agentuity::driver::{ApiDriver, Capabilities, CliDriver, Driver, Environment, Options};
use emulator::Emulator;
use regex::Regex;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::cases::{self as cases, Case};
use crate::support::{PATIENCE, apply, async_test, real_cli};

/// What one driver did for one case, with ids and times masked.
#[derive(Debug, PartialEq)]
struct Observed {
    /// Sorted, since some overlap.
    requests: Vec<Value>,
    reply: Value,
}

type Hide = fn(Op, &mut Observed);

/// Each way in which the drivers may differ, by its name in docs/commands.md, and what hides it.
const DIFFERENCES: [(&str, Hide); 8] = [
    ("Advice", |_, observed| {
        if observed.reply["error"]["structured"] == false
            && let Some(Value::String(message)) = observed.reply.pointer_mut("/error/message")
        {
            message.truncate(message.find('\n').unwrap_or(message.len()));
        }
    }),
    ("Polling", |op, observed| {
        let is_poll =
            |path: &str| path.contains("/sandbox/execution/") || path.contains("/sandbox/status/");
        if op != Op::ExecutionGet {
            observed
                .requests
                .retain(|request| !is_poll(request["path"].as_str().unwrap()));
        }
    }),
    ("Retries", |_, observed| {
        if observed.reply["error"]["status"] == 409 {
            observed.requests.dedup();
        }
    }),
    ("Stdin of `run`", |op, observed| {
        if op == Op::Run {
            let is_stdin = |request: &Value| {
                request["path"].as_str().unwrap().starts_with("/streams")
                    && request["method"] != "GET"
            };
            observed.requests.retain(|request| !is_stdin(request));
            observed
                .requests
                .iter_mut()
                .for_each(|request| blank(request, "/body/stream/stdin"));
        }
    }),
    ("Builds", |_, observed| {
        for request in &mut observed.requests {
            if let Some(body) = request["body"].as_object_mut() {
                body.retain(|name, _| !["contentHash", "encrypt"].contains(&name.as_str()));
            }
            blank(request, "/body/files/0/contentType");
            if request["path"]
                .as_str()
                .unwrap()
                .contains("apt-dependencies")
            {
                blank(request, "/key");
            }
        }
    }),
    ("Order of `output`", |_, observed| {
        if let Some(Value::String(output)) = observed.reply.pointer_mut("/json/output") {
            *output = itertools::sorted(output.split_inclusive('\n')).collect();
        }
    }),
    ("Archive size", |op, observed| {
        // Times and owners differ between the emulators, and so do the compressed sizes.
        if op == Op::FsDownload {
            blank(&mut observed.reply, "/json/bytes");
        }
    }),
    ("Session ids", |_, observed| {
        let error = &observed.reply["error"];
        let tag = error["tag"].as_str().unwrap_or_default();
        if error["status"] == 402 || ["SandboxNotFoundError", "SandboxBusyError"].contains(&tag) {
            blank(&mut observed.reply, "/error/session_id");
        }
    }),
];

fn blank(value: &mut Value, pointer: &str) {
    value.pointer_mut(pointer).map(Value::take);
}

/// Masks what differs from one emulator to the next.
fn masked(value: Value) -> Value {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        let (id, time) = (r"_[0-9a-f]{12,}", r"\d{4}-\d\d-\d\dT[\d:.]+Z");
        let measure = r#"(?:durationMs|totalCpuTimeMs|totalMemoryByteSec)\\?": ?\d+"#;
        Regex::new(&format!(r"{id}|{time}|127\.0\.0\.1:\d+|({measure})")).unwrap()
    });
    let text = value.to_string();
    let text = VARYING.replace_all(&text, |found: &regex::Captures| match found.get(1) {
        Some(measure) => {
            measure
                .as_str()
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .to_owned()
                + "0"
        }
        None => "*".to_owned(),
    });
    serde_json::from_str(&text).unwrap()
}

/// An emulator with one driver, and the ids that earlier cases have made there.
struct Side {
    emulator: Emulator,
    driver: Box<dyn Driver>,
    control: reqwest::Client,
    ids: BTreeMap<&'static str, String>,
    home: tempfile::TempDir,
}

impl Side {
    async fn start(cli_version: Option<&str>, behaviours: &[&str]) -> Self {
        let behaviours = behaviours.iter().map(|&name| name.to_owned()).collect();
        let emulator = Emulator::start(emulator::Options {
            behaviours,
            ..Default::default()
        })
        .await
        .unwrap();
        let home = tempfile::tempdir().unwrap();
        let (environment, options) = (
            Environment::local(emulator.env(), home.path()),
            Options::default(),
        );
        let driver: Box<dyn Driver> = match cli_version {
            Some(version) => Box::new(
                CliDriver::start(Some(real_cli(version).as_ref()), environment, options)
                    .await
                    .unwrap(),
            ),
            None => Box::new(ApiDriver::start(environment, options).unwrap()),
        };
        let control = agentuity::driver::http_client()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        Side {
            emulator,
            driver,
            control,
            ids: BTreeMap::new(),
            home,
        }
    }

    /// The case's call, with each `$name` replaced by the newest id of that kind.
    fn call(&self, case: &Case) -> Call {
        let mut call = case.call.clone();
        for (_, value) in &mut call.values {
            if let Some(id) = value.strip_prefix('$').and_then(|name| self.ids.get(name)) {
                value.clone_from(id);
            }
        }
        call
    }

    async fn run(&mut self, case: &Case) -> (Reply, Vec<Value>) {
        let url = |path: &str| format!("{}/_emulator/{path}", self.emulator.url());
        let faults = self.control.put(url("faults")).json(&case.fault.as_slice());
        faults.send().await.unwrap().error_for_status().unwrap();
        self.control.put(url("requests")).send().await.unwrap();
        let reply = self.driver.call(&self.call(case)).await;
        let requests = self
            .control
            .get(url("requests"))
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        let made = match case.call.op {
            Op::Create => Some(("sandbox", "/sandboxId")),
            Op::Exec => Some(("execution", "/executionId")),
            Op::JobCreate => Some(("job", "/jobId")),
            Op::SnapshotCreate => Some(("snapshot", "/snapshotId")),
            Op::TaskCreate => Some(("task", "/task/id")),
            _ => None,
        };
        self.ids
            .extend(made.and_then(|(name, pointer)| Some((name, reply.text(pointer)?.to_owned()))));
        (reply, requests)
    }

    async fn observe(&mut self, case: &Case) -> Observed {
        let (reply, requests) = self.run(case).await;
        assert_eq!(
            reply.json.is_some(),
            case.succeeds,
            "{:?}\n{reply:#?}",
            case.call
        );
        let essence = |request: &Value| {
            let headers = &request["headers"];
            masked(json!({
                "path": request["path"], "method": request["method"], "query": request["query"], "body": request["body"],
                "org": headers["x-agentuity-orgid"], "key": headers["authorization"], "type": headers["content-type"],
            }))
        };
        let mut requests: Vec<Value> = requests.iter().map(essence).collect();
        requests.sort_by_key(|request| request.to_string());
        let log_lines: Vec<&str> = reply
            .stdout
            .lines()
            .filter(|line| line.starts_with("{\""))
            .collect();
        let reply = masked(json!({
            "exit_code": reply.exit_code(), "json": reply.json, "error": reply.error, "trouble": reply.trouble,
            "entries": format!("{:?}", reply.entries), "log_lines": log_lines,
        }));
        let mut observed = Observed { requests, reply };
        DIFFERENCES
            .iter()
            .for_each(|(_, hide)| hide(case.call.op, &mut observed));
        observed
    }

    async fn stop(self) {
        let profile = self.home.path().join(".config/agentuity/production.yaml");
        assert!(!profile.exists(), "the CLI saved a choice in its profile");
        self.emulator.shutdown().await;
    }
}

async fn drivers_agree(cases: Vec<Case>, behaviours: &[&str]) {
    let (mut cli, mut api) = tokio::join!(
        Side::start(Some("2.0.21"), behaviours),
        Side::start(None, behaviours)
    );
    let mut disagreements = Vec::new();
    for case in &cases {
        let (by_cli, by_api) = tokio::join!(cli.observe(case), api.observe(case));
        let command = cli.call(case).shell_lines().pop().unwrap();
        if by_cli.requests != by_api.requests {
            disagreements.push(format!(
                "{command}\n cli sent {}\n api sent {}",
                json!(by_cli.requests),
                json!(by_api.requests)
            ));
        }
        if by_cli.reply != by_api.reply {
            disagreements.push(format!(
                "{command}\n cli gave {}\n api gave {}",
                by_cli.reply, by_api.reply
            ));
        }
    }
    tokio::join!(cli.stop(), api.stop());
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
}

#[apply(async_test!)]
async fn the_drivers_agree_on_the_lifecycle() {
    drivers_agree(cases::lifecycle(), &[]).await;
}

#[apply(async_test!)]
async fn the_drivers_agree_on_running_commands() {
    drivers_agree(cases::commands(), &[]).await;
}

#[apply(async_test!)]
async fn the_drivers_agree_on_files() {
    drivers_agree(cases::files(), &[]).await;
}

#[apply(async_test!)]
async fn the_drivers_agree_on_checkpoints_and_snapshots() {
    drivers_agree(cases::saved_states(), &[]).await;
}

#[apply(async_test!)]
async fn the_drivers_agree_on_tasks() {
    drivers_agree(cases::tasks(), &[]).await;
}

#[apply(async_test!)]
async fn the_drivers_agree_on_refusals() {
    drivers_agree(cases::refusals(), &[]).await;
}

#[apply(async_test!)]
async fn the_drivers_agree_on_other_legitimate_behaviours() {
    let behaviours = ["combined-streams", "failed-on-non-zero", "forgets-deleted"];
    drivers_agree(cases::variations(), &behaviours).await;
}

#[test]
fn every_command_and_parameter_that_both_drivers_have_is_in_a_case_that_succeeds() {
    let cases: Vec<Case> = cases::scripts()
        .into_iter()
        .flatten()
        .filter(|case| case.succeeds)
        .collect();
    for op in Op::iter().filter(|op| op.spec().drivers == Drivers::All) {
        let calls: Vec<&Call> = cases
            .iter()
            .map(|case| &case.call)
            .filter(|call| call.op == op)
            .collect();
        assert!(!calls.is_empty(), "`{op}` has no case");
        let used: BTreeSet<&str> = calls
            .iter()
            .flat_map(|call| &call.values)
            .map(|(name, _)| *name)
            .collect();
        assert_eq!(
            used,
            op.spec()
                .params
                .iter()
                .filter(|it| it.drivers == Drivers::All)
                .map(|it| it.name)
                .collect(),
            "`{op}`"
        );
    }
}

#[test]
fn each_difference_is_documented() {
    for (name, _) in DIFFERENCES {
        assert!(
            include_str!("../../../../docs/commands.md").contains(&format!("| {name} |")),
            "{name}"
        );
    }
}

/// An older CLI succeeds and fails where the newest does, or is known not to support the call.
async fn takes_every_case(version: &str) {
    let scripts = cases::scripts().map(async |script| {
        let mut side = Side::start(Some(version), &[]).await;
        for case in script {
            let (reply, _) = side.run(&case).await;
            let is_as_expected =
                match Capabilities::cli(version.parse().unwrap()).objection(&case.call) {
                    Some(_) => reply.trouble == Some(Trouble::Unsupported),
                    None if case.succeeds => reply.json.is_some(),
                    None => reply.error.is_some() && reply.trouble != Some(Trouble::Unsupported),
                };
            assert!(is_as_expected, "{:?}\n{reply:?}", case.call);
        }
        side.stop().await;
    });
    for script in scripts {
        let ended = tokio::time::timeout(PATIENCE, script).await;
        ended.expect("a script of cases hung");
    }
}

#[tokio::test]
async fn cli_1_0_54_takes_every_case() {
    takes_every_case("1.0.54").await;
}

#[tokio::test]
async fn cli_1_0_64_takes_every_case() {
    takes_every_case("1.0.64").await;
}
