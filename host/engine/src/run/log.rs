//! What the host saw of a step, and which of its replies a failure is about.

use std::collections::{BTreeSet, HashMap};

use agentuity::command::{Call, Op, Reply, Trouble};

use super::exchange::Exchange;
use super::replay::Answers;
use super::script::Sent;
use super::waits::Waits;
use crate::cells::Cells;
use crate::check::{Judgement, Progress};
use crate::judge;
use crate::record::CommandRecord;
use crate::step::{Failure, Suggestion, Verdict};

/// A call that was answered, as `noise` sees it.
pub struct Point {
    /// The command before it, and its own.
    pub ops: (Op, Op),
    pub met_error: bool,
    pub check: Option<String>,
}

/// A refusal that no check may let pass: a 5xx, or that of a sandbox which is gone for no reason.
#[derive(Clone)]
pub struct WrongRefusal {
    pub failure: Failure,
    pub judgement: Option<Judgement>,
    pub exchange: Exchange,
    pub number: usize,
    /// How many calls had been started when it came.
    pub started_by_then: usize,
}

#[derive(Default)]
pub struct Log {
    pub commands: Vec<CommandRecord>,
    /// The first call that broke a host rule, or else the last call.
    pub evidence: Option<Exchange>,
    pub rule_broken: bool,
    pub suggestions: Vec<Suggestion>,
    pub trouble: Option<Trouble>,
    pub lacked_a_sandbox: bool,
    pub met_a_changed_cli: bool,
    pub sandboxes_made: u32,
    /// The ids of what the step has deleted itself, or tried to.
    pub deleted: BTreeSet<String>,
    pub may_have_acted_twice: bool,
    pub answers: Answers,
    pub sent: Vec<Sent>,
    /// How many calls have been started.
    pub started: usize,
    /// Set if a call that had to succeed was refused.
    pub judgement: Option<Judgement>,
    /// The first that the action let pass.
    pub wrong_refusal: Option<WrongRefusal>,
    /// The last error that was a stack trace, or said nothing.
    pub badly_worded: Option<Exchange>,
    /// Those that its calls have named, in turn.
    pub runtimes: Vec<String>,
    pub cells: Cells,
    pub points: Vec<Point>,
    /// The tools that its commands inside the sandbox mention, each with its check. A set-up's has
    /// none, since later checks rely on it too.
    pub tools: BTreeSet<(Option<String>, &'static str)>,
    pub waits: Waits,
    /// The last command, apart from the `get` with which an action waits.
    pub previous: Option<Op>,
    /// By sandbox, the create, resume or restore that no call but a `get` has followed yet.
    pub just_changed: HashMap<String, Op>,
    /// By check and command, the hashes of the calls that have been under test.
    pub tested: HashMap<(Option<String>, Op), Vec<u64>>,
}

impl Log {
    /// The label with which the check will fail when it ends, for a wrong refusal.
    pub fn objection(&self) -> Option<&str> {
        self.wrong_refusal
            .as_ref()
            .map(|it| it.failure.label.as_str())
    }

    /// A cut reply or a rate limit has the check repeated, but explains no 5xx of another call.
    pub fn keep_server_error(&mut self, verdict: &mut Verdict) {
        use Trouble::{CutOff, RateLimit, SdkCrashed};
        if !matches!(self.trouble, Some(CutOff | RateLimit | SdkCrashed)) {
            return;
        }
        let broke_a_rule = self.rule_broken && matches!(verdict, Verdict::Fail(_));
        if broke_a_rule
            && self
                .evidence
                .as_ref()
                .is_some_and(|it| it.server_error.is_some())
        {
            self.trouble = None;
        } else if let Some(wrong) = &self.wrong_refusal {
            (*verdict, self.trouble) = (Verdict::Fail(wrong.failure.clone()), None);
            self.blame_wrong_refusal();
        }
    }

    /// Its failure, if the action went on from that 5xx and then failed for another call.
    pub fn passed_over(&self, verdict: &Verdict, progress: &Progress) -> Option<Failure> {
        let (wrong, Verdict::Fail(other)) = (self.wrong_refusal.as_ref()?, verdict) else {
            return None;
        };
        let judged = progress.judgement.as_ref().and_then(|it| it.call);
        let went_on = self.rule_broken
            || self.started > wrong.started_by_then
            || judged.is_some_and(|number| number != wrong.number);
        (went_on && other.label != wrong.failure.label).then(|| wrong.failure.clone())
    }

    /// The reply that this failure is most likely about, which need not be the last.
    pub fn wrong_reply(&self, failure: &Failure) -> Option<&Exchange> {
        let let_pass = self.wrong_refusal.as_ref().map(|it| &it.exchange);
        let badly_worded =
            (self.badly_worded.as_ref()).filter(|_| judge::is_about_wording(failure));
        let_pass.or(badly_worded).or(self.evidence.as_ref())
    }

    pub fn note_change(&mut self, call: &Call, reply: &Reply) {
        let made = reply.made(call.op).map(|(_, id)| id);
        match (call.op, call.get("sandbox").or(made)) {
            (Op::Get, _) | (_, None) => {}
            (Op::Create | Op::Resume | Op::CheckpointRestore, Some(id)) if reply.is_success() => {
                self.just_changed.insert(id.to_owned(), call.op);
            }
            (_, Some(id)) => _ = self.just_changed.remove(id),
        }
    }

    /// If the step failed for its wrong refusal, makes that call the evidence.
    pub fn settle(&mut self, verdict: &Verdict) {
        let is_the_objection = |it: &WrongRefusal| *verdict == Verdict::Fail(it.failure.clone());
        if !self.rule_broken && self.wrong_refusal.as_ref().is_some_and(is_the_objection) {
            self.blame_wrong_refusal();
        }
    }

    /// Makes the wrong refusal the evidence of the step's failure.
    pub fn blame_wrong_refusal(&mut self) {
        if let Some(wrong) = self.wrong_refusal.clone() {
            (self.evidence, self.rule_broken) = (Some(wrong.exchange), true);
            self.judgement = wrong.judgement;
        }
    }
}
