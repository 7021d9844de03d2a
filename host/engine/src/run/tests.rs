//! Whole runs, against a service, actions and a tracker that live in memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agentuity::command::{Call, Ending, Op, Reply, ReplyError, Trouble};
use agentuity::driver::{Capabilities, Driver};
use agentuity::{CallError, Client};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::*;
use crate::action::{Action, ActionRunner, Origin, Tier};
use crate::check::{Agenda, Check};
use crate::draw::Source;
use crate::exit::Exit;
use crate::filing::{Filer, NewTask, Task, TaskChange, Tracker};
use crate::journal::Journal;
use crate::limits::Limits;
use crate::plan::{Candidate, Choice, Pace, Planner, Seed};
use crate::record::{Event, JobKind, Record, Recorder, ServiceKind, StepResult, samples};
use crate::step::{CallHandler, Context, Outcome, Request, Verdict};

/// Keeps sandboxes by id. An exec's argument says how it is answered.
struct Service {
    sandboxes: Mutex<BTreeMap<String, String>>,
    capabilities: Capabilities,
}

fn error(status: u16, message: &str) -> Reply {
    let (status, message) = (Some(status), message.to_owned());
    Reply {
        error: Some(ReplyError {
            status,
            message,
            ..ReplyError::default()
        }),
        ..Reply::silent(Ending::Exited(1))
    }
}

#[async_trait]
impl Driver for Service {
    async fn call(&self, call: &Call) -> Reply {
        let mut sandboxes = self.sandboxes.lock();
        let value = |name| call.get(name).unwrap_or_default();
        let json = match (call.op, value("argv")) {
            (Op::Create, _) => {
                let id = format!("sbx_{}", value("name"));
                sandboxes.insert(id.clone(), value("name").to_owned());
                json!({ "sandboxId": id, "status": "idle" })
            }
            (Op::List, _) => {
                let listed = sandboxes
                    .iter()
                    .map(|(id, name)| json!({ "id": id, "name": name }));
                json!({ "sandboxes": listed.collect::<Value>() })
            }
            _ if !sandboxes.contains_key(value("sandbox")) => {
                return error(404, "sandbox not found");
            }
            (Op::Delete, _) => json!({ "name": sandboxes.remove(value("sandbox")) }),
            (_, "crash") => return error(500, "the disk broke"),
            (_, "logout") => {
                return Reply {
                    trouble: Some(Trouble::Login),
                    ..error(401, "no login")
                };
            }
            _ => json!({ "status": "idle" }),
        };
        Reply {
            json: Some(json),
            ..Reply::silent(Ending::Exited(0))
        }
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
}

/// Each action execs its own id, unless that is `panic`.
struct Actions(Vec<Action>);

#[async_trait]
impl ActionRunner for Actions {
    fn actions(&self) -> &[Action] {
        &self.0
    }

    async fn run(
        &self,
        action: &Action,
        _: Context,
        _: Agenda,
        source: Source,
        calls: Arc<dyn CallHandler>,
    ) -> Outcome {
        assert_ne!(action.id, "panic");
        let values = vec![("argv".to_owned(), action.id.clone())];
        let answer = calls.call(Request {
            command: "exec".into(),
            values,
            ..Request::default()
        });
        Outcome {
            verdict: answer.await.err().unwrap_or(Verdict::Pass),
            assertions: 0,
            suggestions: Vec::new(),
            notes: Vec::new(),
            log: String::new(),
            source,
        }
    }
}

#[derive(Default)]
struct Tasks(Mutex<Vec<Task>>);

#[async_trait]
impl Tracker for Tasks {
    async fn list(&self) -> Result<Vec<Task>, CallError> {
        Ok(self.0.lock().clone())
    }

    async fn get(&self, id: &str) -> Result<Task, CallError> {
        Ok(self.0.lock()[id.parse::<usize>().unwrap()].clone())
    }

    async fn create(&self, task: NewTask<'_>) -> Result<String, CallError> {
        let mut tasks = self.0.lock();
        let (id, title, kind) = (tasks.len().to_string(), task.title.into(), task.kind.into());
        tasks.push(Task {
            id: id.clone(),
            title,
            kind,
            ..Task::default()
        });
        Ok(id)
    }

    async fn update(&self, _: &str, _: TaskChange) -> Result<(), CallError> {
        Ok(())
    }
}

/// Runs these actions in order, files, and checks that no sandbox is left.
async fn run(ids: &[&str], options: Options, tasks: &Arc<Tasks>) -> Record {
    let origin = Arc::new(Origin {
        name: "a.wasm".into(),
        scope: String::new(),
        sha256: String::new(),
        bundled: true,
        granted: [].into(),
    });
    let action = |id: &&str| Action {
        id: (*id).into(),
        category: "Execution".into(),
        description: "Execs".into(),
        checks: vec![Check {
            id: (*id).into(),
            claim: "Execs".into(),
            source: Some("a test".into()),
        }],
        weight: 1,
        tier: Tier::Core,
        wants: [].into(),
        origin: origin.clone(),
    };
    let actions: Vec<Action> = ids.iter().map(action).collect();
    let planner = Planner {
        choice: Choice::Listed(actions.iter().map(Candidate::from).collect()),
        regions: vec!["usw".into()],
        runtimes: vec!["bun:1".into()],
        count: 0,
        quotas: [].into(),
        pace: Pace::Off,
        costs: Default::default(),
    };
    let service = Arc::new(Service {
        sandboxes: Mutex::default(),
        capabilities: Capabilities::api(),
    });
    let client = Client::new(service.clone(), "org_test", "usw");
    let (folder, header) = (tempfile::tempdir().unwrap(), samples::header(JobKind::Run));
    let recorder = &Recorder::create(folder.path(), header.clone()).unwrap();
    let (events, regression_grace) = (&**recorder, Duration::ZERO);
    let job = Job {
        options,
        direct: None,
        fastest: client.clone(),
        scheduler: Default::default(),
        points: Points::default(),
        surroundings: Arc::default(),
        provisioning: Provisioning::new("job", Arc::new(Journal::in_memory()), 2),
        steps: StepRunner {
            actions: Arc::new(Actions(actions)),
            limits: Limits::default(),
            slow_call: Duration::MAX,
            runtimes: check_offer(&client, &Wanted::default()).await.unwrap(),
            fetch_url: Arc::default(),
            service: ServiceKind::InProcess,
            deadline: None,
            sought: Vec::new(),
        },
        client,
        findings: FindingLog::new(
            header,
            events.clone(),
            tasks.clone(),
            Vec::new(),
            regression_grace,
        ),
        events: events.clone(),
        cancel: Default::default(),
    };
    job.run(planner.plan(Seed(1))).await;
    assert_eq!(*service.sandboxes.lock(), BTreeMap::new());
    let filer = Filer {
        assignee: None,
        recorder,
        tracker: &**tasks,
        max_tasks: 10,
        regression_grace,
    };
    filer.file(|_| true).await;
    recorder.emit(Event::Finished {
        wall_ms: 0,
        command_ms: 0,
        interrupted: None,
    });
    recorder.record()
}

fn results(record: &Record) -> Vec<StepResult> {
    let steps = record.runs.details[0].steps.iter();
    steps
        .filter_map(|it| Some(it.end.as_ref()?.result))
        .collect()
}

#[tokio::test]
async fn a_new_bug_stops_the_run_and_is_filed_and_then_stops_no_other() {
    use StepResult::{Fail, Pass};
    let (ids, tasks) = (["first", "crash", "last"], Arc::default());
    let options = Options {
        triages: true,
        ..Options::default()
    };
    let record = run(&ids, options, &tasks).await;
    assert_eq!(
        (results(&record), record.exit()),
        (vec![Pass, Fail], Exit::NewBug)
    );
    let triage = record.findings[0].finding.triage.clone().unwrap();
    assert_eq!(triage.confirmation(), "reproduced 3 of 3");
    assert_eq!(triage.minimal.unwrap().case.steps.len(), 1);

    let record = run(&ids, options, &tasks).await;
    assert_eq!(
        (results(&record), record.exit()),
        (vec![Pass, Fail, Pass], Exit::Clean)
    );
    let kinds: Vec<_> = tasks.0.lock().iter().map(|it| it.kind.clone()).collect();
    assert_eq!(kinds, ["epic", "bug"]);
}

#[tokio::test]
async fn a_lost_login_or_a_panic_is_no_bug_and_no_success() {
    for id in ["logout", "panic"] {
        let record = run(&[id, "last"], Options::default(), &Arc::default()).await;
        assert_eq!(
            (record.findings.len(), record.exit()),
            (0, Exit::Incomplete)
        );
        assert!(!results(&record).contains(&StepResult::Pass));
    }
}
