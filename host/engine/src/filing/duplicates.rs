//! Leaves one open task where two machines have filed one finding at the same moment.
//!
//! The tracker has no lock, so each machine looks afterwards. All choose the same task to keep.

use agentuity::CallError;
use itertools::Itertools;
use text::markdown::code;

use super::description::{CAUSES, DUPLICATE_OF, with_note};
use super::index::listed;
use super::{Filer, Index, Task, TaskChange};
use crate::finding::Filing;

impl Filer<'_> {
    /// A listing may lag, so this is done by every job that meets a finding with a task.
    pub(super) async fn cancel_duplicates(&self) -> Result<(), CallError> {
        let record = self.recorder.record();
        if record.findings.iter().all(|it| it.task_id().is_none()) {
            return Ok(());
        }
        let index = Index::read(self.tracker).await?;
        let mut own_tasks_left = record.findings.tasks_filed();
        for entry in record.findings.iter() {
            let (fingerprint, causes) = (&entry.finding.fingerprint, &entry.finding.causes);
            let alike = index.open.iter().filter(|(other, task)| {
                other == fingerprint || causes.shares_one_with(&listed(task, CAUSES))
            });
            // One that somebody works on stays, and otherwise the first.
            let mut alike =
                alike.sorted_by_key(|(_, it)| (it.status == "open", it.created, &it.id));
            let Some((kept_as, kept)) = alike.next() else {
                continue;
            };
            for (_, twin) in alike.filter(|(other, it)| other == fingerprint && it.status == "open")
            {
                if kept_as != fingerprint {
                    self.add_to(&kept.id, entry).await?;
                }
                self.cancel(twin.id.as_str(), kept).await?;
            }
            // Another machine may have cancelled this job's task already.
            if let Some(Filing::Created { task }) = &entry.filing
                && *task != kept.id
                && self
                    .tracker
                    .get(task)
                    .await?
                    .metadata(DUPLICATE_OF)
                    .is_some()
            {
                self.note(
                    entry,
                    Ok(Filing::Tracked {
                        task: kept.id.clone(),
                    }),
                );
                own_tasks_left -= 1;
            }
        }
        if let Some(epic) = record
            .epic
            .id
            .filter(|_| own_tasks_left == 0 && record.findings.tasks_filed() > 0)
        {
            self.tracker
                .update(
                    &epic,
                    TaskChange {
                        status: Some("cancelled"),
                        ..TaskChange::default()
                    },
                )
                .await?;
        }
        Ok(())
    }

    /// A duplicate that is open again was reopened by someone who wants it.
    async fn cancel(&self, twin: &str, kept: &Task) -> Result<(), CallError> {
        let twin = self.tracker.get(twin).await?;
        if twin.metadata(DUPLICATE_OF).is_some() {
            return Ok(());
        }
        let note = format!(
            "Another job filed this at the same time, as {}.",
            code(&kept.id)
        );
        let change = with_note(&twin, "Duplicate", &note, (DUPLICATE_OF, kept.id.clone()));
        self.tracker
            .update(
                &twin.id,
                TaskChange {
                    status: Some("cancelled"),
                    ..change
                },
            )
            .await
    }
}
