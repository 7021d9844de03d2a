//! The expected state of a sandbox: the files and variables that a step should find in it.
//!
//! Each operation changes both the sandbox and the model. [`SandboxModel::check`] compares them
//! from inside the sandbox, and other checks compare them through the file API. A difference is
//! labelled with the operation before it, so one bug gets one label in every action.

mod checkpoints;
mod files;
mod kinds;
mod listing;
mod observed;
mod pauses;
mod snapshots;
mod transfers;
mod unusual_files;
mod variables;

use fuzz_host_sdk::{Sandbox, Step, Tree, draw};

use self::checkpoints::SavedCheckpoint;
pub use self::observed::{Inventory, file_lost};
pub use self::snapshots::{SavedSnapshot, file_not_in_snapshot};
pub use self::transfers::Format;
use self::unusual_files::UnusualFile;
use self::variables::Variables;
use crate::change::{Change, ChangeKind};
use crate::command;
use crate::command::quote;

/// The operation that a difference is attributed to.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cause {
    /// The end of the label, as in "a file is missing after `fs rm`".
    words: &'static str,
    /// Whether it saves or restores the whole state, and so is a likelier cause than a later write.
    whole_state: bool,
}

impl Cause {
    const fn plain(words: &'static str) -> Self {
        Cause {
            words,
            whole_state: false,
        }
    }

    const fn whole_state(words: &'static str) -> Self {
        Cause {
            words,
            whole_state: true,
        }
    }
}

#[derive(Clone, Debug, Default)]
struct State {
    /// `None` until the step's folder exists.
    tree: Option<Tree>,
    unusual_files: Vec<UnusualFile>,
    variables: Variables,
}

#[derive(Debug)]
pub struct SandboxModel<'a> {
    step: &'a Step,
    sandbox: Sandbox,
    state: State,
    /// Whether the folder has ever been made, so that its absence is worth checking.
    has_used_files: bool,
    checkpoints: Vec<SavedCheckpoint>,
    cause: Cause,
    /// All that has happened since the last check from inside.
    unchecked: Vec<Cause>,
    /// See [`SandboxModel::plain`].
    is_plain: bool,
}

impl<'a> SandboxModel<'a> {
    /// Models the step's own sandbox. The step's folder is made when it is first needed.
    pub fn new(step: &'a Step) -> Self {
        SandboxModel::of(step, step.sandbox().clone())
    }

    /// Models another sandbox, with the step's folder at the same path.
    pub fn of(step: &'a Step, sandbox: Sandbox) -> Self {
        let cause = Cause::plain("`create`");
        SandboxModel {
            step,
            sandbox,
            state: State::default(),
            has_used_files: false,
            checkpoints: Vec::new(),
            cause,
            unchecked: Vec::new(),
            is_plain: false,
        }
    }

    /// For a check that is about something else than these, so that a bug in them does not end it:
    /// modes, links and empty folders may change when the whole state is saved and brought back,
    /// and no call is made before the sandbox is ready.
    #[must_use]
    pub fn plain(mut self) -> Self {
        self.is_plain = true;
        self
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// What the folder should hold.
    pub fn tree(&self) -> &Tree {
        static EMPTY: Tree = Tree::new();
        self.state.tree.as_ref().unwrap_or(&EMPTY)
    }

    /// The absolute form of a path in the tree. The empty path is the folder itself.
    pub fn path(&self, relative: &str) -> String {
        let slash = if relative.is_empty() { "" } else { "/" };
        format!("{}{slash}{relative}", self.step.folder_path())
    }

    /// Makes these changes with one shell command.
    pub fn change(&mut self, changes: impl IntoIterator<Item = Change>) {
        let root = quote(&self.path(""));
        let mut script = format!("set -e; mkdir -p {root}; cd {root}");
        let tree = self.tree_mut();
        for change in changes {
            script += &format!("; {}", change.shell(tree));
            change.apply(tree);
        }
        command::shell(&self.sandbox, &script);
        self.set_cause(Cause::plain("a command writes it"));
    }

    /// Writes a file of a few letters with a command.
    pub fn write(&mut self, path: &str) {
        self.change([Change::file(path, fuzz_host_sdk::generate::word())]);
    }

    /// Removes all its files with a command, so that later checks do not meet them.
    pub fn clear(&mut self) {
        self.remove_unusual_files();
        command::shell(&self.sandbox, &format!("rm -rf {}", quote(&self.path(""))));
        self.state.tree = None;
    }

    /// Makes one drawn change of every kind.
    pub fn change_everything(&mut self) {
        self.change_by(&ChangeKind::ALL);
    }

    /// Makes one drawn change of each of these kinds.
    pub fn change_by(&mut self, kinds: &[ChangeKind]) {
        let mut tree = self.tree().clone();
        let mut next =
            |kind: ChangeKind| kind.draw(&tree).inspect(|change| change.apply(&mut tree));
        let changes = kinds
            .iter()
            .filter_map(|&kind| draw::part(|| next(kind)).flatten());
        self.change(changes.collect::<Vec<_>>());
    }

    /// Compares files and variables with the model from inside the sandbox, with one command.
    /// Does nothing if nothing has happened since it last did.
    pub fn check(&mut self) {
        let unchecked = std::mem::take(&mut self.unchecked);
        if unchecked.is_empty() {
            return;
        }
        let root = self.has_used_files.then(|| self.path(""));
        let mut queries = self.unusual_queries(self.cause);
        let unusual = queries.len();
        queries.extend(self.state.variables.queries());
        let plain = unusual == 0 && self.state.variables.are_plain();
        let seen = observed::read(&self.sandbox, root.as_deref(), &queries, plain);
        if let Some(tree) = self
            .state
            .tree
            .as_mut()
            .filter(|_| self.is_plain && self.cause.whole_state)
        {
            observed::accept_details(tree, &seen.files);
        }
        observed::compare(
            self.tree(),
            &seen.files,
            (self.cause, &unchecked),
            Some((&self.sandbox, &self.path(""))),
        );
        if let Some(tree) = &mut self.state.tree {
            observed::learn_modes(tree, &seen.files);
        }
        let (unusual_files, variables) = seen.values.split_at(unusual);
        self.compare_unusual(unusual_files, self.cause);
        self.state
            .variables
            .compare(&self.sandbox, variables, self.cause);
    }

    /// Records that a call was refused, so that the next `check` verifies that it changed nothing.
    pub fn after_refusal(&mut self) {
        self.set_cause(Cause::plain("a refused call"));
    }

    /// Records that the calls since the last check overlapped a command, for the next one's label.
    pub fn after_overlap(&mut self) {
        self.set_cause(Cause::plain("a call that overlaps a command"));
    }

    fn tree_mut(&mut self) -> &mut Tree {
        self.has_used_files = true;
        self.state.tree.get_or_insert_default()
    }

    fn set_cause(&mut self, cause: Cause) {
        if self.unchecked.is_empty() || cause.whole_state || !self.cause.whole_state {
            self.cause = cause;
        }
        if !self.unchecked.contains(&cause) {
            self.unchecked.push(cause);
        }
    }
}
