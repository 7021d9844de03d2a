//! `fuzz-host emulator` in a process of its own, which outlives the runs that a test makes.

use std::process::Stdio;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{FILE_ORG, PATIENCE, Running, World, column};

pub struct Cloud {
    pub url: String,
    pub env: Vec<(String, String)>,
    process: Option<Running>,
    _world: World,
}

impl Cloud {
    /// `arguments` are those of `fuzz-host emulator`.
    pub fn start(arguments: &str) -> Self {
        let world = World::new();
        let mut command = world.command(&format!("emulator --format json {arguments}"));
        let mut process = Running::start(command.stdout(Stdio::piped()));
        let greeting: Value = serde_json::from_str(&process.first_line()).unwrap();
        let env = greeting["env"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().unwrap().to_owned()));
        Cloud {
            url: greeting["url"].as_str().unwrap().to_owned(),
            env: env.collect(),
            process: Some(process),
            _world: world,
        }
    }

    pub fn state(&self) -> Value {
        self.request(Method::GET, "/_emulator/state", None)
    }

    /// The names of the sandboxes and snapshots that exist.
    pub fn live(&self) -> Vec<String> {
        let mut state = self.state();
        let sandboxes = state["sandboxes"].as_array_mut().unwrap();
        sandboxes.retain(|sandbox| sandbox["live"] == true);
        [
            column(&state["sandboxes"], "name"),
            column(&state["snapshots"], "name"),
        ]
        .concat()
    }

    /// The tasks of one type, oldest first.
    pub fn tasks(&self, kind: &str) -> Vec<Value> {
        self.state()["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|task| task["type"] == kind)
            .cloned()
            .collect()
    }

    /// Replaces the planted faults.
    pub fn plant(&self, faults: &[&str]) {
        self.request(Method::PUT, "/_emulator/faults", Some(json!(faults)));
    }

    /// Adds to `sandboxes` or `snapshots`. The fields are name, org, region, age and status.
    pub fn add(&self, collection: &str, fields: Value) {
        self.request(
            Method::POST,
            &format!("/_emulator/{collection}"),
            Some(fields),
        );
    }

    /// Changes a task as a person would.
    pub fn edit_task(&self, task: &Value, changes: Value) {
        self.request(
            Method::PATCH,
            &format!("/task/{}", task["id"].as_str().unwrap()),
            Some(changes),
        );
    }

    /// The status of each bug's task.
    pub fn bug_states(&self) -> Vec<String> {
        super::column(&self.tasks("bug").into(), "status")
    }

    /// Deletes the test org's sandbox at this path, from within a proxy's answer.
    pub fn delete_behind_proxy(&self, path: &str) {
        let path = format!("{path}?orgId={}", super::TEST_ORG);
        tokio::task::block_in_place(|| self.request(Method::DELETE, &path, None));
    }

    /// A request that must succeed, made in the filing org.
    pub fn request(&self, method: Method, path: &str, body: Option<Value>) -> Value {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(async {
                let client = agentuity::driver::http_client()
                    .tls_certs_only([])
                    .no_proxy()
                    .timeout(PATIENCE)
                    .build()
                    .unwrap();
                let request = client
                    .request(method, format!("{}{path}", self.url))
                    .bearer_auth("test")
                    .header("x-agentuity-orgid", FILE_ORG);
                let request = if let Some(body) = body {
                    request.json(&body)
                } else {
                    request
                };
                request
                    .send()
                    .await
                    .unwrap()
                    .error_for_status()
                    .unwrap()
                    .json()
                    .await
                    .unwrap_or_default()
            })
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        // A second panic would abort every test, so after a failure the emulator is just killed.
        if let Some(process) = self.process.take()
            && !std::thread::panicking()
        {
            process.signal(Signal::TERM);
            process.wait();
        }
    }
}
