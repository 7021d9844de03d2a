//! A minimal client of the emulator, which shares nothing with the drivers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use emulator::{Emulator, Options};
use serde_json::{Value, json};

pub(crate) use super::{apply, async_test, column, eventually};

pub const ORG: &str = "org_one";
pub const OTHER_ORG: &str = "org_two";

pub fn options() -> Options {
    Options {
        orgs: vec![ORG.into(), OTHER_ORG.into()],
        ..Options::default()
    }
}

pub async fn start() -> (Emulator, Client) {
    start_with(options()).await
}

pub async fn start_with(options: Options) -> (Emulator, Client) {
    let emulator = Emulator::start(options).await.unwrap();
    let client = Client::new(emulator.url());
    (emulator, client)
}

pub struct Answer {
    pub status: u16,
    pub session: Option<String>,
    pub bytes: Vec<u8>,
    pub json: Value,
}

impl Answer {
    #[track_caller]
    pub fn data(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.json);
        self.json["data"].clone()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, naming: &str) {
        assert_eq!(self.status, status, "{}", self.json);
        assert!(
            text(&self.json["message"]).contains(naming),
            "{}",
            self.json
        );
    }
}

#[derive(Debug)]
pub struct Ran {
    pub record: Value,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub http: reqwest::Client,
}

impl Client {
    pub fn new(url: &str) -> Self {
        #[allow(deprecated, reason = "no test uses TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Self {
            url: url.to_owned(),
            http: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap(),
        }
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<reqwest::Body>) -> Answer {
        let url = if path.starts_with('/') {
            format!("{}{path}", self.url)
        } else {
            path.to_owned()
        };
        let request = self
            .http
            .request(method.parse().unwrap(), url)
            .bearer_auth("key");
        let request = request
            .header("x-agentuity-orgid", ORG)
            .header("content-type", "application/json");
        let response = request.body(body).send().await.unwrap();
        let status = response.status().as_u16();
        let session = response
            .headers()
            .get("x-session-id")
            .map(|id| id.to_str().unwrap().to_owned());
        let bytes = response.bytes().await.unwrap().to_vec();
        Answer {
            status,
            session,
            json: serde_json::from_slice(&bytes).unwrap_or_default(),
            bytes,
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn create(&self, request: Value) -> Sandbox {
        let id = text(&self.post("/sandbox", request).await.data()["sandboxId"]);
        Sandbox {
            client: self.clone(),
            id,
        }
    }

    /// Waits for a started execution, and reads its output.
    pub async fn finish(&self, started: &Value) -> Ran {
        let record = self
            .get(&format!(
                "/sandbox/execution/{}?wait=5m",
                text(&started["executionId"])
            ))
            .await
            .data();
        let read = async |url: &Value| match url.as_str() {
            Some(url) => String::from_utf8_lossy(&self.get(url).await.bytes).into_owned(),
            None => String::new(),
        };
        Ran {
            stdout: read(&record["stdoutStreamUrl"]).await,
            stderr: read(&record["stderrStreamUrl"]).await,
            record,
        }
    }
}

pub struct Sandbox {
    pub client: Client,
    pub id: String,
}

impl Sandbox {
    /// Sends a request with the sandbox's id in place of `$S`.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        self.client
            .send(method, &path.replace("$S", &self.id), body)
            .await
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.call("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, body).await
    }

    pub async fn status(&self) -> String {
        text(&self.get("/sandbox/$S").await.data()["status"])
    }

    pub async fn exec(&self, request: Value) -> Ran {
        self.client
            .finish(&self.post("/sandbox/$S/execute", request).await.data())
            .await
    }

    pub async fn try_sh(&self, script: &str) -> Ran {
        self.exec(shell(script)).await
    }

    /// The output of a script that must succeed.
    pub async fn sh(&self, script: &str) -> String {
        let ran = self.try_sh(script).await;
        assert_eq!(ran.record["exitCode"], 0, "{ran:?}");
        ran.stdout
    }

    pub async fn write(&self, path: &str, content: &[u8]) -> Answer {
        self.post(
            "/fs/$S",
            json!({"files": [{"path": path, "content": STANDARD.encode(content)}]}),
        )
        .await
    }

    pub async fn read(&self, path: &str) -> Answer {
        self.get(&format!("/fs/$S?path={path}")).await
    }
}

pub fn shell(script: &str) -> Value {
    json!({"command": ["sh", "-c", script]})
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
        .to_owned()
}

/// A `sleep` that no other process on this machine has as its command line.
pub struct Sleeper(String);

impl Sleeper {
    pub fn new() -> Self {
        Self(format!("100.{}", rand::random::<u32>()))
    }

    pub fn command(&self) -> String {
        format!("sleep {}", self.0)
    }

    pub fn running(&self) -> usize {
        let wanted = format!("sleep\0{}\0", self.0).into_bytes();
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter(|process| {
                std::fs::read(process.path().join("cmdline")).is_ok_and(|line| line == wanted)
            })
            .count()
    }
}
