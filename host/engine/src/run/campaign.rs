//! Many runs, several at once.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::Job;
use super::phases::Judged;
use super::reach::Reach;
use crate::plan::Plan;
use crate::record::Event;

/// After this many runs in a row that could test nothing, the service is plainly down.
const MAX_RUNS_DOWN: u32 = 5;

/// After this many runs that left something behind, more runs would only leave more.
const MAX_RUNS_LEAKING: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Campaign {
    /// Of all shards together.
    pub runs: Option<u64>,
    pub duration: Option<Duration>,
    pub jobs: usize,
    pub shard: Option<Shard>,
}

/// One of `count` equal parts of a campaign's runs. Part 0 is part `count`, so that parts can
/// be numbered from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Campaign {
    /// This shard's part of `plans`, with their numbers in the whole campaign.
    pub fn share(self, plans: impl Iterator<Item = Plan>) -> impl Iterator<Item = (u64, Plan)> {
        let numbered = (0..self.runs.unwrap_or(u64::MAX)).zip(plans);
        numbered.filter(move |(number, _)| self.shard.is_none_or(|shard| shard.has(*number)))
    }

    /// How many runs this shard has.
    pub fn size(self) -> Option<u64> {
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 1, count: 1 });
        self.runs.map(|runs| {
            runs.saturating_sub((index + count - 1) % count)
                .div_ceil(count)
        })
    }

    /// Runs that are under way when time is up, or when the campaign stops, end as usual.
    pub async fn conduct(self, job: &Arc<Job>, plans: impl Iterator<Item = Plan>) {
        let start = Instant::now();
        let is_over = || self.duration.is_some_and(|it| start.elapsed() >= it);
        let mut plans = self.share(plans);
        let mut running = JoinSet::new();
        let (mut down, mut leaking, mut stopped) = (0, 0, false);
        let (mut reach, mut was_late) = (Reach::default(), false);
        loop {
            was_late |= job
                .steps
                .deadline
                .is_some_and(|it| Instant::now() >= it.for_checks(true));
            stopped |= job.should_stop() || was_late || is_over();
            let free = if stopped {
                0
            } else {
                self.jobs - running.len()
            };
            for (number, plan) in plans.by_ref().take(free) {
                let job = job.clone();
                running
                    .spawn(async move { job.conduct(number, plan.into(), Judged::ByCaller).await });
            }
            let reason = match running.join_next().await {
                None => break,
                Some(Err(error)) => format!("a run broke down: {error}"),
                Some(Ok(outcome)) => {
                    down = if outcome.service_down { down + 1 } else { 0 };
                    leaking += u32::from(outcome.leftovers);
                    reach.add_run(outcome.reach);
                    match (down, leaking) {
                        (MAX_RUNS_DOWN, _) => {
                            job.events.emit(Event::Unreachable {});
                            format!("the service is down: {down} runs in a row could test nothing")
                        }
                        (_, MAX_RUNS_LEAKING) => {
                            format!("{leaking} runs could not delete what they created")
                        }
                        _ => continue,
                    }
                }
            };
            if !std::mem::replace(&mut stopped, true) {
                job.events
                    .problem(format!("the campaign stopped early, because {reason}"));
            }
        }
        let limit = match (was_late, is_over()) {
            (true, _) => Some("The deadline came"),
            (false, true) => Some("The duration was up"),
            (false, false) => None,
        };
        if let Some(limit) = limit.filter(|_| self.runs.is_some() && plans.next().is_some()) {
            job.events
                .note(format!("{limit} before all runs had started."));
        }
        if let Some(shortfall) = reach.shortfall().filter(|_| !job.should_stop()) {
            job.events.emit(Event::TestedTooLittle {});
            job.events.problem(shortfall);
        }
    }
}

impl Shard {
    /// From 1 to its count.
    pub fn number(self) -> u64 {
        if self.index == 0 {
            self.count
        } else {
            self.index
        }
    }

    pub fn count(self) -> u64 {
        self.count
    }

    fn has(self, number: u64) -> bool {
        (number + 1) % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse::<u16>().ok().map(u64::from);
        let shard = text.split_once('/').and_then(|(index, count)| {
            Some(Shard {
                index: number(index)?,
                count: number(count)?,
            })
        });
        shard
            .filter(|it| it.count > 0 && it.index <= it.count)
            .ok_or("write it as I/N, such as 2/4, with I at most N")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn shards_split_the_runs_without_gap_or_overlap(runs in 0..60_u64, count in 1..9_u64, first in 0..=1_u64) {
            let mut all = Vec::new();
            for index in first..first + count {
                let shard: Shard = format!("{index}/{count}").parse().unwrap();
                let own: Vec<u64> = (0..runs).filter(|&number| shard.has(number)).collect();
                let campaign = Campaign { runs: Some(runs), duration: None, jobs: 1, shard: Some(shard) };
                prop_assert_eq!(campaign.size(), Some(own.len() as u64));
                all.extend(own);
            }
            all.sort_unstable();
            prop_assert_eq!(all, (0..runs).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_shard_outside_its_count_is_refused() {
        assert!(
            ["3/2", "0/0", "1", "a/b", "-1/2"]
                .iter()
                .all(|text| text.parse::<Shard>().is_err())
        );
    }
}
