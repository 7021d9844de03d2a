//! When a request is sent again: as by Agentuity's own client, and also after a 429.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Response;
use reqwest::header::RETRY_AFTER;

use super::http::header;
use crate::client::ms;
use crate::command::Retry;

/// How long the real client waits for a service that restarts.
const RESTART_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// For a 409, a 501, and a service that has never answered or has been down for long.
const SHORT_PAUSES: [Duration; 3] = [ms(75), ms(150), ms(300)];

/// What the requests of all calls have learnt about the service.
#[derive(Default)]
pub(super) struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    has_answered: bool,
    down_since: Option<Instant>,
    /// After a 429, no request starts before this.
    held_until: Option<Instant>,
}

impl Health {
    pub async fn wait_out_rate_limit(&self) {
        let held_until = self.0.lock().held_until;
        if let Some(until) = held_until.filter(|until| *until > Instant::now()) {
            tokio::time::sleep_until(until.into()).await;
        }
    }
}

/// The retries of one call.
pub(super) struct Retries {
    /// Leaves the call time to report the last answer, which says more than its deadline would.
    give_up_at: Instant,
    made: Mutex<Vec<Retry>>,
}

impl Retries {
    pub fn within(deadline: Duration) -> Self {
        Retries {
            give_up_at: Instant::now() + deadline * 2 / 3,
            made: Mutex::default(),
        }
    }

    pub fn count(&self) -> usize {
        self.made.lock().len()
    }

    pub fn into_vec(self) -> Vec<Retry> {
        self.made.into_inner()
    }
}

/// The tries of one request.
pub(super) struct Tries<'a> {
    pub health: &'a Health,
    pub retries: &'a Retries,
    pub is_write: bool,
    /// False for what must not happen twice, and that the real client does not repeat either.
    pub may_repeat: bool,
    pub made: usize,
    pub began: Instant,
}

impl Tries<'_> {
    /// How long to wait before the next try, if there is to be one.
    pub fn pause_after(&mut self, outcome: &reqwest::Result<Response>) -> Option<Duration> {
        let short_pause = SHORT_PAUSES.get(self.made).copied();
        let (status, may_have_arrived) = match outcome {
            Ok(response) => (response.status().as_u16(), true),
            Err(error) if error.is_timeout() => return None,
            Err(error) => (503, !error.is_connect()),
        };
        let mut health = self.health.0.lock();
        let pause = if matches!(status, 502 | 503) {
            let down_for = health.down_since.get_or_insert_with(Instant::now).elapsed();
            let may_be_restarting = (health.has_answered || outcome.is_ok())
                && down_for.max(self.began.elapsed()) < RESTART_PATIENCE;
            let growing = (ms(250) * 2_u32.pow(self.made.min(5) as u32)).min(LONGEST_PAUSE);
            let pause = may_be_restarting.then_some(growing).or(short_pause);
            pause.filter(|_| self.may_repeat || !may_have_arrived)?
        } else {
            (health.has_answered, health.down_since) = (true, None);
            let asked = outcome.as_ref().ok().and_then(pause_asked_for);
            match status {
                409 | 501 if self.may_repeat => short_pause.map(|usual| asked.unwrap_or(usual))?,
                429 => asked.unwrap_or(ms(1000)).max(SHORT_PAUSES[0]),
                _ => return None,
            }
        };
        let next_try = Instant::now()
            .checked_add(pause)
            .filter(|at| *at < self.retries.give_up_at)?;
        if status == 429 {
            health.held_until = health.held_until.max(Some(next_try));
        }
        self.made += usize::from(status != 429);
        let is_write = self.is_write && may_have_arrived;
        self.retries.made.lock().push(Retry { status, is_write });
        Some(pause)
    }
}

/// From the headers that the real client obeys.
fn pause_asked_for(response: &Response) -> Option<Duration> {
    let seconds = |name| header(response, name)?.trim().parse().ok();
    let until = |time: jiff::Timestamp| {
        time.duration_since(jiff::Timestamp::now())
            .try_into()
            .unwrap_or_default()
    };
    let date = || {
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        parser
            .parse_timestamp(header(response, RETRY_AFTER.as_str())?)
            .ok()
    };
    let reset = || jiff::Timestamp::from_second(seconds("x-ratelimit-reset")? as i64).ok();
    (seconds(RETRY_AFTER.as_str()).map(Duration::from_secs))
        .or_else(|| date().or_else(reset).map(until))
        .or_else(|| seconds("x-ratelimit-retry-after").map(Duration::from_secs))
}
