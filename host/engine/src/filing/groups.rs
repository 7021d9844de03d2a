//! Puts together the findings that are to share a task.

use itertools::Itertools;

use crate::finding::Causes;
use crate::record::Entry;

pub struct Group<'a> {
    /// The task is about this one.
    pub leader: &'a Entry,
    /// The leader's task, if it is a regression.
    pub done_task: Option<String>,
    pub others: Vec<&'a Entry>,
}

/// Each finding comes with its done task, if it has one. The groups keep the order of their first findings.
pub fn by_cause(findings: Vec<(&Entry, Option<String>)>) -> Vec<Group<'_>> {
    let causes = findings.iter().map(|(it, _)| &it.finding.causes);
    let mut leaders = Causes::leaders(&causes.collect_vec());
    // A regression goes back to its own task.
    for (place, _) in findings.iter().enumerate().filter(|(_, it)| it.1.is_some()) {
        leaders[place] = place;
    }
    let group = |&leader: &usize| Group {
        leader: findings[leader].0,
        done_task: findings[leader].1.clone(),
        others: (0..findings.len())
            .filter(|&place| place != leader && leaders[place] == leader)
            .map(|place| findings[place].0)
            .collect(),
    };
    leaders.iter().unique().map(group).collect()
}
