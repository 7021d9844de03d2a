//! The results of steps, added up by action, by check, by region and by runtime.

use std::collections::{BTreeMap, BTreeSet};

use engine::cells::{self, Cell};
use engine::record::{Coverage, Header, Runs, Tally};

use super::id_order;

#[derive(Default)]
pub struct CoverageView<'a> {
    /// By action id, region and runtime.
    pub cells: BTreeMap<[&'a str; 3], Tally>,
    pub by_action: BTreeMap<&'a str, Tally>,
    pub by_check: BTreeMap<&'a str, Tally>,
    pub by_region: BTreeMap<&'a str, Tally>,
    pub by_runtime: BTreeMap<&'a str, Tally>,
    /// The regions and runtimes in use, with those of runs that ended before their first step.
    pub regions: BTreeSet<&'a str>,
    pub runtimes: BTreeSet<&'a str>,
    /// The actions that the job could have selected, and never ran.
    pub not_run: Vec<&'a str>,
    pub checks_not_run: Vec<&'a str>,
    /// The cells of the command table that a call reached. An older record has none.
    pub reached: Vec<String>,
    /// The others, each with the reason if no quick check would reach it.
    pub not_reached: Vec<Cell>,
}

impl<'a> CoverageView<'a> {
    pub(super) fn of(coverage: &'a Coverage, runs: &'a Runs, job: &'a Header) -> Self {
        let mut view = CoverageView::default();
        for (id, totals) in &coverage.actions {
            view.by_check
                .extend(totals.checks.iter().map(|it| (it.id.as_str(), it.tally)));
            for ((region, runtime), &tally) in &totals.places {
                view.add([id, region, runtime].map(String::as_str), tally);
            }
        }
        for run in runs.with_steps() {
            view.regions.insert(&run.plan.sandbox.region);
            view.runtimes.insert(&run.plan.sandbox.runtime);
        }
        let (reached, not_reached): (Vec<_>, _) = cells::all()
            .into_iter()
            .partition(|it| coverage.cells.contains(&it.name));
        (view.reached, view.not_reached) =
            (reached.into_iter().map(|it| it.name).collect(), not_reached);
        let checks = job.checks.iter().map(String::as_str);
        view.checks_not_run = checks
            .filter(|id| !view.by_check.contains_key(id))
            .collect();
        let ids = job.actions.iter().map(String::as_str);
        view.not_run = ids.filter(|id| !view.by_action.contains_key(id)).collect();
        view.not_run.sort_by_key(|id| id_order(id));
        view
    }

    fn add(&mut self, cell @ [id, region, runtime]: [&'a str; 3], tally: Tally) {
        self.cells.insert(cell, tally);
        self.regions.insert(region);
        self.runtimes.insert(runtime);
        for sum in [
            self.by_action.entry(id).or_default(),
            self.by_region.entry(region).or_default(),
            self.by_runtime.entry(runtime).or_default(),
        ] {
            *sum = [*sum, tally].into_iter().sum();
        }
    }

    /// Those that were not reached, and have no reason.
    pub fn missed(&self) -> impl Iterator<Item = &String> + Clone {
        self.not_reached
            .iter()
            .filter(|it| it.reason.is_none())
            .map(|it| &it.name)
    }

    pub fn cells_in_words(&self) -> Option<String> {
        let (reached, missed) = (self.reached.len(), self.missed().count());
        (reached > 0).then(|| format!(
"Its calls reached {reached} of {} cells of the command table. {} more are left out for a written reason.",
reached + missed, self.not_reached.len() - missed))
    }

    /// Such as `usw (US West)`.
    pub fn region_names(&self) -> impl Iterator<Item = &str> {
        self.regions.iter().map(|&region| match region {
            "usw" => "usw (US West)",
            "usc" => "usc (US Central)",
            "use" => "use (US East)",
            other => other,
        })
    }
}
