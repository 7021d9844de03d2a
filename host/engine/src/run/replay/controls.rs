//! Makes sure that a command works at all, before its refusals count towards a bug being gone.
//!
//! A check that allows a refusal cannot tell one of its input from one of every call, as when a
//! route is switched off.

use std::collections::{BTreeMap, BTreeSet};

use agentuity::command::Op;
use itertools::iproduct;

use super::{Attempt, Tested};
use crate::action::ActionRunner;
use crate::finding::Token;

/// A short check in which each command has to succeed. Every run does that for `create`, `get` and `delete`.
pub const CONTROLS: &[(Op, &str)] = &[
    (Op::Run, "K3.closed"),
    (Op::List, "D3.list"),
    (Op::Pause, "D1.pause"),
    (Op::Resume, "D1.pause"),
    (Op::Env, "C1.one"),
    (Op::Stats, "D5.stats"),
    (Op::Events, "D7.events"),
    (Op::Exec, "A1.echo"),
    (Op::RuntimeList, "D6.runtimes"),
    (Op::ExecutionGet, "J5.execution"),
    (Op::ExecutionList, "D4.executions"),
    (Op::FsLs, "B3.listing"),
    (Op::FsMkdir, "B1.nested-folders"),
    (Op::FsRm, "B4.remove-file"),
    (Op::FsRmdir, "B5.remove-tree"),
    (Op::FsCpIn, "B2.round-trip"),
    (Op::FsCpOut, "B2.round-trip"),
    (Op::FsUpload, "J3.default-paths"),
    (Op::FsDownload, "J5.archive"),
    (Op::CheckpointCreate, "E1.create"),
    (Op::CheckpointList, "E1.create"),
    (Op::CheckpointRestore, "E2.restore"),
    (Op::CheckpointDelete, "E4.delete"),
    (Op::SnapshotCreate, "G1.list"),
    (Op::SnapshotBuild, "K1.no-files"),
    (Op::SnapshotList, "G1.list"),
    (Op::SnapshotGet, "G2.get"),
    (Op::SnapshotTag, "G3.retag"),
    (Op::SnapshotDelete, "G3.deleted"),
    (Op::JobCreate, "A18.job-exit-code"),
    (Op::JobGet, "A18.job-exit-code"),
    (Op::JobList, "A18.job-list"),
    (Op::JobLogs, "A18.job-logs-again"),
    (Op::JobDestroy, "A18.job-destroy"),
];

/// For each command that was answered, whether it has ever succeeded.
#[derive(Clone, Debug, Default)]
pub struct Answers(BTreeMap<Op, bool>);

impl Answers {
    pub fn add(&mut self, op: Op, has_succeeded: bool) {
        *self.0.entry(op).or_default() |= has_succeeded;
    }

    pub fn absorb(&mut self, other: &Answers) {
        other.0.iter().for_each(|(op, it)| self.add(*op, *it));
    }

    pub fn commands(&self) -> impl Iterator<Item = Op> {
        self.0.keys().copied()
    }

    pub fn has_succeeded(&self, op: Op) -> bool {
        self.0.get(&op) == Some(&true)
    }

    fn is_only_refused(&self, op: Op) -> bool {
        self.0.get(&op) == Some(&false)
    }
}

/// Gives the attempts that a bug's own attempts turn out to need.
pub struct Controls<'a> {
    token: &'a Token,
    actions: &'a dyn ActionRunner,
    /// The checks that the user has left out.
    excluded: &'a [String],
    /// By region, since each has a service of its own.
    answers: BTreeMap<String, Answers>,
    tried: BTreeSet<(String, Op)>,
}

impl<'a> Controls<'a> {
    pub fn new(token: &'a Token, actions: &'a dyn ActionRunner, excluded: &'a [String]) -> Self {
        Controls {
            token,
            actions,
            excluded,
            answers: BTreeMap::new(),
            tried: BTreeSet::new(),
        }
    }

    pub fn learn(&mut self, attempt: &Attempt, tested: &Tested) {
        let region = attempt.assignment.plan.sandbox.region.clone();
        let answers = self.answers.entry(region).or_default();
        answers.absorb(&tested.answers);
        if self.token.is_the_probes() {
            answers.add(Op::Exec, false);
        }
    }

    pub fn next_attempt(&mut self) -> Option<Attempt> {
        for ((region, answers), (op, check)) in iproduct!(&self.answers, CONTROLS) {
            if answers.is_only_refused(*op)
                && !self.excluded.iter().any(|it| it == check)
                && self.tried.insert((region.clone(), *op))
                && let Some(mut attempt) = Attempt::of_control(self.token, *op, check, self.actions)
            {
                attempt.assignment.plan.sandbox.region.clone_from(region);
                return Some(attempt);
            }
        }
        None
    }
}
