//! Closes the task of a bug that the history has seen fixed.

use agentuity::CallError;

use super::description::{ALIASES, SEEN_FIXED, with_note};
use super::index::listed;
use super::{TaskChange, Tracker, is_ours};
use crate::finding::Fingerprint;
use crate::history::Bug;

/// It leaves alone a task that is not ours, that someone has dismissed, or that someone has
/// reopened since it was closed in this way. One that stands for several findings is closed only if
/// `all`, the history's bugs, has each of them as fixed.
pub async fn close_as_fixed(
    tracker: &dyn Tracker,
    bug: &Bug,
    all: &[Bug],
) -> Result<(), CallError> {
    let (Some(id), Some(fixed_at)) = (&bug.task, bug.fixed_at) else {
        return Ok(());
    };
    let task = tracker.get(id).await?;
    let is_fixed = |fingerprint: &Fingerprint| {
        (all.iter()).any(|it| it.fingerprint == *fingerprint && it.fixed_at.is_some())
    };
    let (first, aliases) = (listed(&task, "fingerprint"), listed(&task, ALIASES));
    // The lone finding of a renamed plugin has another fingerprint than its task.
    let is_whole = aliases.is_empty() || first.iter().chain(&aliases).all(is_fixed);
    if !is_whole
        || all.iter().any(|it| it.task == bug.task && it.is_open())
        || !is_ours(&task)
        || task.is_deleted
        || task.status == "cancelled"
        || task.metadata(SEEN_FIXED).is_some()
    {
        return Ok(());
    }
    let note = format!(
        "Its case has passed {} times in a row, the last on {}. It was last seen on {}. If it comes back, this task is reopened.",
        bug.passes,
        fixed_at.strftime("%F at %R UTC"),
        bug.last_seen.strftime("%F at %R UTC"),
    );
    let change = with_note(&task, "Fixed", &note, (SEEN_FIXED, fixed_at.to_string()));
    tracker
        .update(
            id,
            TaskChange {
                status: Some("done"),
                ..change
            },
        )
        .await
}
