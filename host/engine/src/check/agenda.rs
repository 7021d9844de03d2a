//! Tells a running action which checks to run, and follows how far it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Judgement, Selection, input_key};
use crate::action::Action;
use crate::step::{Failure, Verdict};

/// Bounds the memory that a plugin can take with labels, inputs and set-ups.
const MAX_NAMES: usize = 1000;

const MAX_EXPLANATIONS: usize = 16;

/// Clones share one state. An `Err` ends the action with that verdict.
#[derive(Clone)]
pub struct Agenda(Arc<Mutex<State>>);

struct State {
    action: String,
    /// Empty if the action names no checks.
    declared: Vec<String>,
    selection: Selection,
    /// Why each of these set-ups could not be done before.
    lost_set_ups: BTreeMap<String, String>,
    asked_about: BTreeSet<String>,
    /// Outermost first.
    open: Vec<Part>,
    check_began: Instant,
    /// Those that the open check has used.
    set_ups: BTreeSet<String>,
    /// What fails the part that is under way once that ends, unless the action fails it first.
    objection: Option<Failure>,
    progress: Progress,
}

enum Part {
    Check(String),
    SetUp(String),
    Input(String),
}

/// Where in its checks an action is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub check: Option<String>,
    pub set_up: Option<String>,
    /// The kind of input.
    pub input: Option<String>,
}

/// How far an action got.
#[derive(Debug, Default)]
pub struct Progress {
    pub passed: Vec<Passed>,
    /// Each as [`input_key`] gives it.
    pub inputs_passed: BTreeSet<String>,
    /// The labels of the assertions that held.
    pub labels: BTreeSet<String>,
    /// Where it ended, unless it returned.
    pub place: Place,
    /// Whether it ended because it needed a set-up that was lost.
    pub lacked_a_set_up: bool,
    /// How the assertion that failed judged its reply, if it said.
    pub judgement: Option<Judgement>,
    /// The labels of the failures that would explain that one.
    pub explained_by: Vec<String>,
}

#[derive(Debug)]
pub struct Passed {
    pub id: String,
    pub duration: Duration,
    pub set_ups: BTreeSet<String>,
}

fn misuse<T>(cause: String) -> Result<T, Verdict> {
    Err(Verdict::PluginError(text::line(&cause)))
}

impl Agenda {
    pub fn new(
        action: &Action,
        selection: Selection,
        lost_set_ups: BTreeMap<String, String>,
    ) -> Self {
        let (declared, open) = match action.names_its_checks() {
            true => (Selection::of(&action.checks).checks, Vec::new()),
            false => (Vec::new(), vec![Part::Check(action.id.clone())]),
        };
        Agenda(Arc::new(Mutex::new(State {
            action: action.id.clone(),
            declared,
            selection,
            lost_set_ups,
            asked_about: BTreeSet::new(),
            open,
            check_began: Instant::now(),
            set_ups: BTreeSet::new(),
            objection: None,
            progress: Progress::default(),
        })))
    }

    /// Gives the name of the check's stream of draws, if it is to run.
    pub fn begin_check(&self, name: &str) -> Result<Option<String>, Verdict> {
        let mut state = self.0.lock();
        let id = format!("{}.{name}", state.action);
        if !state.declared.contains(&id) {
            return misuse(format!(
                "began the check `{name}`, which it did not declare"
            ));
        }
        if !state.asked_about.insert(id.clone()) {
            return misuse(format!("began the check `{name}` twice"));
        }
        if !state.open.is_empty() {
            return misuse(format!(
                "began the check `{name}` before it ended what was under way"
            ));
        }
        if !state.selection.checks.contains(&id) {
            return Ok(None);
        }
        state.check_began = Instant::now();
        state.open.push(Part::Check(id.clone()));
        Ok(Some(id))
    }

    /// Gives the name of the set-up's stream of draws.
    pub fn begin_set_up(&self, name: &str) -> Result<String, Verdict> {
        let mut state = self.0.lock();
        let key = format!("{}/{name}", state.action);
        if let Some(reason) = state.lost_set_ups.get(&key).cloned() {
            state.progress.lacked_a_set_up = true;
            return Err(Verdict::Skip(reason));
        }
        if state.set_ups.len().max(state.open.len()) == MAX_NAMES {
            return misuse(format!("began more than {MAX_NAMES} set-ups"));
        }
        state.set_ups.insert(key.clone());
        state.open.push(Part::SetUp(key.clone()));
        Ok(key)
    }

    /// Gives the name of the input's stream of draws, if it is to be tried.
    pub fn begin_input(&self, kind: &str) -> Result<Option<String>, Verdict> {
        let mut state = self.0.lock();
        let [Part::Check(check)] = &state.open[..] else {
            return misuse(format!(
                "began the input `{kind}` other than directly in a check"
            ));
        };
        let key = input_key(check, kind);
        if state.selection.inputs_left_out.contains(&key) {
            return Ok(None);
        }
        if state.progress.inputs_passed.len() == MAX_NAMES {
            return misuse(format!("tried more than {MAX_NAMES} kinds of input"));
        }
        state.open.push(Part::Input(kind.to_owned()));
        Ok(Some(key))
    }

    pub fn end(&self) -> Result<(), Verdict> {
        let mut state = self.0.lock();
        if state.open.len() == usize::from(state.declared.is_empty()) {
            return misuse("ended a check that it had not begun".to_owned());
        }
        if let Some(failure) = state.objection.take() {
            return Err(Verdict::Fail(failure));
        }
        state.end();
        Ok(())
    }

    /// Fails the check, input or set-up that is under way when it ends. Until then the action may
    /// fail it in its own words, which its filed bugs are known by.
    pub fn object(&self, failure: Failure) {
        self.0.lock().objection.get_or_insert(failure);
    }

    /// For the next assertion.
    pub fn judge(&self, judgement: Judgement) {
        self.0.lock().progress.judgement = Some(judgement);
    }

    /// For the next assertion.
    pub fn explain(&self, label: String) {
        let labels = &mut self.0.lock().progress.explained_by;
        if labels.len() < MAX_EXPLANATIONS {
            labels.push(label);
        }
    }

    pub fn held(&self, label: String) {
        let progress = &mut self.0.lock().progress;
        progress.judgement = None;
        progress.explained_by.clear();
        if progress.labels.len() < MAX_NAMES {
            progress.labels.insert(label);
        }
    }

    pub fn place(&self) -> Place {
        self.0.lock().place()
    }

    /// A pass stands only if the action ran every check that it was to run.
    pub fn finish(&self, mut verdict: Verdict) -> (Verdict, Progress) {
        let mut state = self.0.lock();
        if let (Verdict::Pass | Verdict::Skip(_), Some(failure)) =
            (&verdict, state.objection.take())
        {
            verdict = Verdict::Fail(failure);
        }
        if verdict == Verdict::Pass {
            if state.declared.is_empty() && state.open.len() == 1 {
                state.end();
            }
            let has_passed = |id: &&String| state.progress.passed.iter().any(|it| it.id == **id);
            if let Some(id) = state.selection.checks.iter().find(|id| !has_passed(id)) {
                verdict = Verdict::PluginError(format!("returned without ending its check {id}"));
            }
        }
        state.progress.place = state.place();
        (verdict, std::mem::take(&mut state.progress))
    }
}

impl State {
    fn end(&mut self) {
        match (self.open.pop(), self.open.first()) {
            (Some(Part::Check(id)), _) => self.progress.passed.push(Passed {
                id,
                duration: self.check_began.elapsed(),
                set_ups: std::mem::take(&mut self.set_ups),
            }),
            (Some(Part::Input(kind)), Some(Part::Check(check))) => {
                self.progress.inputs_passed.insert(input_key(check, &kind));
            }
            _ => {}
        }
    }

    fn place(&self) -> Place {
        let mut place = Place::default();
        for part in &self.open {
            match part {
                Part::Check(id) => place.check = Some(id.clone()),
                Part::SetUp(key) => place.set_up = Some(key.clone()),
                Part::Input(kind) => place.input = Some(kind.clone()),
            }
        }
        place
    }
}
