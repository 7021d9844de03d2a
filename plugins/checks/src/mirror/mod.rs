//! A model of a step's files and variables, kept beside the sandbox that holds the real ones.
//!
//! Each operation changes both. [`Mirror::check`] compares them from inside the sandbox, and other
//! checks compare them through the file API. A difference is named for the operation that came
//! before it, so the same fault gets the same label from a three-line action and from a long walk.

mod files;
mod listing;
mod oddities;
mod saving;
mod survey;
mod transfers;
mod variables;

use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::{Sandbox, Step, Tree};

use self::oddities::Oddity;
use self::saving::Saved;
pub use self::transfers::Format;
use self::variables::Variables;
use crate::change::{Change, Sort};
use crate::command;

/// The operation that a difference is put down to.
#[derive(Clone, Copy, Debug)]
struct Cause {
    /// Completes "after".
    words: &'static str,
    /// Whether it stores or brings back the whole state. That outweighs a plain operation after it.
    wholesale: bool,
}

impl Cause {
    const fn plain(words: &'static str) -> Self {
        Cause {
            words,
            wholesale: false,
        }
    }

    const fn wholesale(words: &'static str) -> Self {
        Cause {
            words,
            wholesale: true,
        }
    }
}

#[derive(Clone, Debug, Default)]
struct State {
    /// `None` until the step's folder exists.
    tree: Option<Tree>,
    oddities: Vec<Oddity>,
    variables: Variables,
}

#[derive(Debug)]
pub struct Mirror<'a> {
    step: &'a Step,
    sandbox: Sandbox,
    state: State,
    /// Whether the folder has ever been made, so that its absence is worth checking.
    has_used_files: bool,
    checkpoints: Vec<Saved>,
    cause: Cause,
    /// Whether nothing has happened since the last check from inside.
    checked: bool,
}

impl<'a> Mirror<'a> {
    /// Mirrors the step's folder, which it makes when it first needs it.
    pub fn new(step: &'a Step) -> Self {
        Mirror::of(step, step.sandbox().clone())
    }

    /// The same, in another sandbox.
    pub fn of(step: &'a Step, sandbox: Sandbox) -> Self {
        let cause = Cause::plain("`create`");
        Mirror {
            step,
            sandbox,
            state: State::default(),
            has_used_files: false,
            checkpoints: Vec::new(),
            cause,
            checked: true,
        }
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
        self.blame(Cause::plain("a command writes it"));
    }

    /// Makes one drawn change of every sort.
    pub fn change_everything(&mut self) {
        let mut tree = self.tree().clone();
        let mut draw = |sort: Sort| sort.draw(&tree).inspect(|change| change.apply(&mut tree));
        let changes = Sort::ALL.map(|sort| fuzz_host_sdk::draw::part(|| draw(sort)).flatten());
        self.change(changes.into_iter().flatten());
    }

    /// Compares files and variables with the model from inside the sandbox, with one command.
    /// Does nothing if nothing has happened since it last did.
    pub fn check(&mut self) {
        if std::mem::replace(&mut self.checked, true) {
            return;
        }
        let root = self.has_used_files.then(|| self.path(""));
        let mut queries = self.oddity_queries(self.cause);
        let odd = queries.len();
        queries.extend(self.state.variables.queries());
        let plain = odd == 0 && self.state.variables.are_plain();
        let seen = survey::take(&self.sandbox, root.as_deref(), &queries, plain);
        survey::compare(self.tree(), &seen.files, self.cause);
        if let Some(tree) = &mut self.state.tree {
            survey::learn_modes(tree, &seen.files);
        }
        let (oddities, variables) = seen.values.split_at(odd);
        self.compare_oddities(oddities, self.cause);
        self.state.variables.compare(variables, self.cause);
    }

    /// Says that a call was refused, and so must have changed nothing.
    pub fn after_refusal(&mut self) {
        self.blame(Cause::plain("a refused call"));
    }

    /// Says that the calls since the last check were made while a command ran.
    pub fn after_overlap(&mut self) {
        self.blame(Cause::plain("a call that overlaps a command"));
    }

    fn tree_mut(&mut self) -> &mut Tree {
        self.has_used_files = true;
        self.state.tree.get_or_insert_default()
    }

    fn blame(&mut self, cause: Cause) {
        if self.checked || cause.wholesale || !self.cause.wholesale {
            self.cause = cause;
        }
        self.checked = false;
    }
}
