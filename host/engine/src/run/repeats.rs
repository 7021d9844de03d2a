//! Says when a start that could not be judged is made again, and when its failure is a bug after all.

use agentuity::command::Trouble::{CutOff, RateLimit, SdkCrashed};

use super::bug::Bug;
use super::findings::title_of;
use super::step::{Ended, unexamined};

/// How often a check is tried when a rate limit, a cut reply, a retry or a vanished sandbox keeps
/// it from being judged.
const ATTEMPTS: u32 = 5;

/// So many failures at the same point are no coincidence, so the service did it. A check of a
/// hundred calls meets a retry quite often, so that needs more.
const VANISHINGS: usize = 2;
const DISTURBANCES: usize = 3;

pub const KEPT_VANISHING: &str = "its sandboxes kept being deleted by someone else";

/// The starts of one check that could not be judged, in a row.
#[derive(Default)]
pub struct Repeats {
    count: u32,
    /// Their failures.
    doubted: Vec<Bug>,
    /// What has kept them from ending, if that is more than a moment's bad luck.
    hindrance: Option<String>,
}

pub enum Decision {
    /// With a note for the report.
    Again(String),
    Final(Ended),
}

impl Repeats {
    /// `was_stuck` says that the start's last call had been waited for too long.
    pub fn decide(&mut self, check: &str, ended: Ended, was_stuck: bool) -> Decision {
        let note = match ended {
            Ended::Vanished(bug) if self.times(&bug) == VANISHINGS => {
                return Decision::Final(Ended::Fail(bug));
            }
            Ended::Disturbed(bug) if self.times(&bug) == DISTURBANCES => {
                return Decision::Final(Ended::Fail(bug));
            }
            ended if self.count + 1 == ATTEMPTS => return Decision::Final(ended),
            Ended::Vanished(bug) => {
                let label = title_of(&bug.failure.label);
                self.doubted.push(*bug);
                format!(
                    "{check} was repeated, since a sandbox disappeared, which may be why {label}."
                )
            }
            Ended::Disturbed(bug) => {
                let label = title_of(&bug.failure.label);
                self.doubted.push(*bug);
                format!(
                    "{check} was repeated, since a call that was sent twice may be why {label}."
                )
            }
            // The calls of other checks die with the SDK's process, so only one that meets it again is to blame.
            Ended::EnvironmentError(reason, Some(RateLimit | CutOff | SdkCrashed)) => {
                let note = format!("{check} was repeated: {reason}");
                self.hindrance = (was_stuck || self.count > 0).then_some(reason);
                note
            }
            ended => return Decision::Final(ended),
        };
        self.count += 1;
        Decision::Again(note)
    }

    /// How often it has been seen, with this time.
    fn times(&self, bug: &Bug) -> usize {
        let is_alike = |it: &&Bug| it.fingerprint == bug.fingerprint;
        1 + self.doubted.iter().filter(is_alike).count()
    }

    pub fn last_failure(&self) -> Option<&Bug> {
        self.doubted.last()
    }

    /// Why the job cannot be green if the deadline comes now, if it cannot.
    pub fn open_at_the_deadline(&self, check: &str) -> Option<String> {
        let hindered = (self.hindrance.as_ref())
            .map(|it| format!("{check} was still being repeated when the deadline came: {it}"));
        (self.last_failure())
            .map(|it| unexamined(&it.failure.label))
            .or(hindered)
    }

    /// The same if there is no sandbox for another start.
    pub fn open_without_a_sandbox(&self) -> Option<String> {
        let label = title_of(&self.last_failure()?.failure.label);
        Some(format!("no sandbox was left to examine a failure: {label}"))
    }
}
