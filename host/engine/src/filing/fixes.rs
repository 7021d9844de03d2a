//! Closes the task of a bug that the history has seen fixed.

use agentuity::CallError;

use super::description::{SEEN_FIXED, with_note};
use super::{TaskChange, Tracker, is_ours};
use crate::history::Bug;

/// It leaves alone a task that is not ours, that someone has dismissed, or that someone has
/// reopened since it was closed in this way.
pub async fn close_as_fixed(tracker: &dyn Tracker, bug: &Bug) -> Result<(), CallError> {
    let (Some(id), Some(fixed_at)) = (&bug.task, bug.fixed_at) else {
        return Ok(());
    };
    let task = tracker.get(id).await?;
    if !is_ours(&task)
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
