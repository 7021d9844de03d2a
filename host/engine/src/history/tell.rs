//! Posts each change to a webhook in Slack's form, once.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use reqwest::StatusCode;
use serde_json::{Value, json};
use text::secrets;
use url::Url;

use super::{Change, ChangeKind, History, Scope};
use crate::files::take_turn;
use crate::filing::task_url;
use crate::record::is_loopback;

const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Slack takes about one message a second, and says so with a 429.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(2);

/// What is left over waits for the next job.
const MAX_MESSAGES: usize = 30;
const MAX_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 350;

/// How long another job may take over its own messages.
const TURN: Duration = Duration::from_mins(1);

/// Its URL is a secret, so nothing shows it, and from the moment it is read it is masked everywhere.
#[derive(Clone, PartialEq)]
pub struct Webhook(Url);

impl FromStr for Webhook {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(text)));
        let url = url.ok_or(
            "the webhook must be a URL that starts with https://, or with http:// on this machine",
        )?;
        [text, url.as_str()].into_iter().for_each(secrets::protect);
        Ok(Webhook(url))
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(secrets::MASK)
    }
}

impl Webhook {
    /// `--local` touches no outside host, and its bugs are planted.
    pub fn hears_of(&self, scope: &Scope) -> bool {
        !scope.is_built_in() || is_loopback(self.0.as_str())
    }

    /// Sends what is owed, in order. What could not be sent stays owed.
    pub async fn tell(&self, state_dir: &Path, scope: &Scope) -> Result<()> {
        let _turn = take_turn(state_dir, "webhook.lock", TURN).await?;
        let untold = History::with(state_dir, |history| history.untold(scope)).await?;
        // One cause leaks many sandboxes, or slows many commands.
        let go_together = |a: &Change, b: &Change| {
            a.job == b.job
                && a.kind == b.kind
                && matches!(a.kind, ChangeKind::Leak | ChangeKind::Slower)
        };
        for changes in untold.chunk_by(go_together).take(MAX_MESSAGES) {
            self.post(&message(scope, changes)).await?;
            History::with(state_dir, |history| history.mark_told(changes)).await?;
        }
        Ok(())
    }

    async fn post(&self, message: &Value) -> Result<()> {
        let client = agentuity::driver::http_client().timeout(ANSWER_TIME);
        let client = if is_loopback(self.0.as_str()) {
            client.no_proxy()
        } else {
            client
        };
        let client = if self.0.scheme() == "http" {
            client.tls_certs_only([])
        } else {
            client
        }
        .build()?;
        let send = async || {
            let reply = client.post(self.0.clone()).json(message).send().await;
            reply
                .map(|it| it.status())
                .map_err(|error| anyhow!(error.without_url()))
        };
        let mut status = send().await?;
        if status == StatusCode::TOO_MANY_REQUESTS {
            tokio::time::sleep(RATE_LIMIT_WAIT).await;
            status = send().await?;
        }
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}

pub(super) fn message(scope: &Scope, changes: &[Change]) -> Value {
    let first = &changes[0];
    let task = first
        .task
        .as_ref()
        .map(|id| task_url(id, scope.is_emulator).unwrap_or_else(|| format!("Task {id}")));
    let more = changes
        .len()
        .checked_sub(MAX_LINES)
        .filter(|it| *it > 0)
        .map(|it| format!("And {it} more"));
    let label = first
        .label
        .as_ref()
        .map(|it| format!(" ({it})"))
        .unwrap_or_default();
    let lines = (changes.iter().take(MAX_LINES).map(|it| it.text.clone()))
        .chain(more)
        .chain(task)
        .chain([format!("fuzz-host, on {scope}, job {}{label}", first.job)]);
    let text = lines
        .map(|line| text::line(&secrets::excerpt(&line, MAX_LINE_CHARS)))
        .join("\n");
    // These three are Slack's control characters, with which it links and mentions.
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
}
