//! The driver that calls `SandboxClient`, of Agentuity's TypeScript SDK, in a bun or Node process.
//!
//! It answers as the CLI would, so that one action serves every driver. What `SandboxClient` has no
//! form for goes to the `api` driver.

mod locate;
mod methods;
mod process;
mod results;
pub mod typescript;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use methods::Methods;
use process::{Answer, Bridge, Launcher, Outcome, Setback};
use serde_json::json;
use tokio::sync::Mutex;

use super::{ApiDriver, Capabilities, Driver, Environment, Options, StartError, refusal, unsent};
use crate::command::{Call, Ending, Op, Reply, Retry, Trouble};

/// No service is expected to cut shorter output.
const SURELY_WHOLE_BYTES: usize = 4096;

pub struct SdkDriver {
    launcher: Launcher,
    /// Replaced when its process has died.
    bridge: Mutex<Arc<Bridge>>,
    api: ApiDriver,
    environment: Environment,
    capabilities: Capabilities,
}

impl SdkDriver {
    /// Loads the package in the folder `sdk`, or else the one that is installed with the CLI.
    pub async fn start(
        sdk: Option<&Path>,
        cli: Option<&Path>,
        environment: Environment,
        options: Options,
    ) -> Result<Self, StartError> {
        let (program, package) = (locate::interpreter()?, locate::package(sdk, cli)?);
        let api = ApiDriver::start(environment.clone(), options)?;
        let launcher = Launcher {
            program,
            module: package.module,
            vars: environment.cli_vars("", ""),
            key: environment.login().ok_or(StartError::NoLogin)?.key,
            max_bytes: options.max_output_bytes.max(options.max_download_bytes),
            deaths: Arc::default(),
        };
        let bridge = Bridge::start(&launcher)
            .await
            .map_err(|cause| StartError::SdkBroken {
                path: package.folder.display().to_string(),
                cause,
            })?;
        Ok(SdkDriver {
            launcher,
            bridge: Mutex::new(Arc::new(bridge)),
            api,
            environment,
            capabilities: Capabilities::sdk(package.version),
        })
    }

    async fn live_bridge(&self) -> Result<Arc<Bridge>, String> {
        let mut bridge = self.bridge.lock().await;
        if !bridge.is_alive() {
            *bridge = Arc::new(Bridge::start(&self.launcher).await?);
        }
        Ok(bridge.clone())
    }

    async fn perform(
        &self,
        call: &Call,
        Methods { sandbox, chain }: Methods,
        url: String,
    ) -> Reply {
        let bridge = match self.live_bridge().await {
            Ok(bridge) => bridge,
            Err(cause) => {
                return unsent(
                    Trouble::Machine,
                    format!("the SDK cannot be loaded again: {cause}"),
                );
            }
        };
        let request = json!({ "url": url, "org": call.org, "region": call.region, "sandbox": sandbox, "chain": chain });
        let (setbacks, mut reply) = match bridge.ask(request, call.deadline).await {
            Outcome::Crashed(cause) => {
                return unsent(
                    Trouble::SdkCrashed,
                    format!("the SDK's process died: {cause}"),
                );
            }
            Outcome::OutOfTime(answer) => (answer.setbacks, Reply::silent(Ending::Deadline)),
            Outcome::Answered(Answer {
                is_too_large: true, ..
            }) => return Reply::silent(Ending::TooLarge),
            Outcome::Answered(mut answer) => (
                std::mem::take(&mut answer.setbacks),
                results::of(call, answer)
                    .map_or_else(|it| it.into_reply(call), |it| self.api.printed(it)),
            ),
        };
        reply.trouble = hidden_trouble(call, &setbacks).or(reply.trouble);
        // A stream is not asked for again, but its check is repeated.
        let retry = |it: &Setback| Retry {
            status: it.status,
            is_write: it.is_write && !it.is_stream,
        };
        reply.retries = setbacks.iter().map(retry).collect();
        self.add_truncation(call, &mut reply).await;
        reply
    }

    /// `execute` drops `outputTruncated`, without which output that the service may cut would look lost.
    async fn add_truncation(&self, call: &Call, reply: &mut Reply) {
        let made = reply
            .made(call.op)
            .filter(|_| call.op == Op::Exec && reply.output().len() > SURELY_WHOLE_BYTES);
        let Some((_, id)) = made else { return };
        let execution = self
            .api
            .call(&Call::new(Op::ExecutionGet, &call.org, &call.region).with("execution", id))
            .await;
        reply.trouble = reply.trouble.or(execution.trouble);
        if let (Some(result), Some(execution)) = (&mut reply.json, execution.json)
            && execution["outputTruncated"] == true
        {
            result["outputTruncated"] = true.into();
        }
    }
}

/// `run` takes a stream that it cannot reach for an empty one, and drops some refusals, all without a word.
fn hidden_trouble(call: &Call, setbacks: &[Setback]) -> Option<Trouble> {
    // These make several requests, so after a 429 a part may be done, and they cannot simply be sent again.
    let has_parts = matches!(call.op, Op::Run | Op::JobCreate);
    setbacks
        .iter()
        .any(|it| it.is_stream || (has_parts && it.status == 429))
        .then_some(Trouble::CutOff)
}

#[async_trait]
impl Driver for SdkDriver {
    async fn call(&self, call: &Call) -> Reply {
        if let Some(reply) = refusal(call) {
            return reply;
        }
        let sent = &*call.as_sent();
        let methods = methods::of(sent).filter(|_| self.capabilities.objection(call).is_none());
        let Some((methods, url)) = methods.zip(self.environment.regional_url(&call.region)) else {
            self.api.assume_location(call);
            return self.api.call(call).await;
        };
        let started = Instant::now();
        let reply = self.perform(sent, methods, url).await;
        Reply {
            duration: started.elapsed(),
            ..reply
        }
    }

    fn crashes(&self) -> Vec<String> {
        self.launcher.deaths.lock().clone()
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
}
