//! Where a bug was met. A fix may cover only one check, input, region or runtime of those.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Case, Finding};
use crate::check::input_key;

/// A bug that fails more checks than this is not about any one of them.
const MAX_CHECKS: usize = 8;

/// Those checks, and as many again for further regions and runtimes.
const MAX_SIGHTINGS: usize = 2 * MAX_CHECKS;

/// Each of those checks may fail on 8 kinds of input.
const MAX_INPUTS: usize = 8 * MAX_CHECKS;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MetBy {
    /// The first for each check, each region and each runtime.
    pub sightings: Vec<Sighting>,
    /// Each as [`input_key`] gives it.
    inputs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// `None` for the bug's own case.
    pub check: Option<String>,
    pub region: String,
    pub runtime: String,
}

impl MetBy {
    /// What it has, with where it was found and where triage saw it too.
    pub fn of(finding: &Finding) -> Self {
        let mut met_by = finding.met_by.clone();
        met_by.add(Sighting {
            check: finding.check.as_ref().map(|it| it.id.clone()),
            region: finding.sandbox.region.clone(),
            runtime: finding.sandbox.runtime.clone(),
        });
        let places = finding.triage.iter().flat_map(|it| &it.places);
        for place in places.filter(|it| it.shows) {
            met_by.add(Sighting {
                check: None,
                region: place.region.clone(),
                runtime: place.runtime.clone(),
            });
        }
        met_by
    }

    pub fn is_empty(&self) -> bool {
        *self == MetBy::default()
    }

    pub fn add(&mut self, new: Sighting) {
        let all = &self.sightings;
        let checks = all.iter().filter_map(|it| it.check.as_ref()).unique();
        let adds_a_check = (new.check.as_ref())
            .is_some_and(|id| !checks.clone().contains(id) && checks.count() < MAX_CHECKS);
        let adds_a_place = all.iter().all(|it| it.region != new.region)
            || all.iter().all(|it| it.runtime != new.runtime);
        if (adds_a_check || adds_a_place) && all.len() < MAX_SIGHTINGS {
            self.sightings.push(new);
        }
    }

    pub fn add_input(&mut self, key: String) {
        if self.inputs.len() < MAX_INPUTS && !self.inputs.contains(&key) {
            self.inputs.push(key);
        }
    }

    pub fn merge(&mut self, more: MetBy) {
        more.sightings.into_iter().for_each(|it| self.add(it));
        more.inputs.into_iter().for_each(|it| self.add_input(it));
    }

    /// With what the case tries itself, for a finding that has another case.
    #[must_use]
    pub fn with(&self, case: &Case) -> Self {
        let mut all = MetBy::default();
        all.add(Sighting {
            check: case.check().cloned(),
            region: case.sandbox.region.clone(),
            runtime: case.sandbox.runtime.clone(),
        });
        all.inputs.extend(case.input().cloned());
        all.merge(self.clone());
        all
    }

    /// Leaves out what the case tries itself.
    pub fn leave_out(&mut self, case: &Case) {
        self.inputs.retain(|it| Some(it) != case.input());
        self.sightings.retain(|it| {
            it.other_check(case).is_some()
                || (&it.region, &it.runtime) != (&case.sandbox.region, &case.sandbox.runtime)
        });
    }

    pub fn covers(&self, other: &MetBy) -> bool {
        let mut both = self.clone();
        both.merge(other.clone());
        both == *self
    }

    pub fn kinds_of_input(&self) -> impl Iterator<Item = &str> {
        self.inputs
            .iter()
            .filter_map(|it| Some(it.split_once('/')?.1))
    }

    /// Those of this check's inputs that met the bug, the case's own included.
    pub fn inputs_of(&self, check: &str, case: &Case) -> Vec<String> {
        let (all, prefix) = (self.inputs.iter().chain(case.input()), input_key(check, ""));
        all.filter(|it| it.starts_with(&prefix)).cloned().collect()
    }
}

impl Sighting {
    /// Its check, unless that is the case's own.
    pub fn other_check(&self, case: &Case) -> Option<&String> {
        self.check.as_ref().filter(|it| Some(*it) != case.check())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_checks_leave_room_for_each_region_and_runtime() {
        let sighting = |check: usize, region: &str, runtime: &str| Sighting {
            check: Some(format!("A{check}")),
            region: region.to_owned(),
            runtime: runtime.to_owned(),
        };
        let mut met_by = MetBy::default();
        (0..100).for_each(|check| met_by.add(sighting(check, "usw", "bun:1")));
        let later = [
            sighting(0, "use", "bun:1"),
            sighting(99, "usw", "node:22"),
            sighting(0, "use", "node:22"),
        ];
        later.iter().for_each(|it| met_by.add(it.clone()));
        assert_eq!(met_by.sightings[MAX_CHECKS..], later[..2]);
    }
}
