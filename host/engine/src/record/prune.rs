//! Packs and removes old records in the state folder.
//!
//! A record goes once it is not among the newest 100 and has not been written to for 7 days,
//! unless it has something that may be filed and is not, is in use, or cannot be read.
//! A large one is packed on the same terms, after 24 and a day.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::pack::{LARGE_BYTES, PACKED_NAME, pack, record_in, unpack};
use super::{Entry, FILE_NAME, JobKind, Record};

/// So that whoever runs fuzz-host now and then keeps all their history.
const KEPT_RECORDS: usize = 100;

/// So that whoever runs it all day can still replay last week's failure.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

const UNPACKED_RECORDS: usize = 24;
const UNPACKED_FOR: Duration = Duration::from_hours(24);

/// Bounds the time that one job spends pruning. A job adds only one record, so a backlog shrinks.
const MAX_READ_AT_ONCE: usize = 10;

/// A file beside a record that must be kept. It holds the record's length, so that the record is
/// not read again until it changes.
const KEPT_MARK: &str = ".keep-until-changed";

#[derive(Clone, Copy)]
enum Fate {
    Pack,
    Remove,
}

/// Packs and removes the old records in this folder. What fails stays for next time.
pub fn prune(records_folder: &Path) {
    let entries = fs::read_dir(records_folder).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .filter(|folder| record_in(folder).is_some())
        .collect();
    // Their names start with the time, so this puts the oldest first.
    folders.sort();
    let due = folders.iter().zip((0..folders.len()).rev());
    let due = due.filter_map(|(folder, newer)| Some((folder, fate(folder, newer)?)));
    for (folder, fate) in due.take(MAX_READ_AT_ONCE) {
        if let Err(error) = prune_if_settled(folder, fate) {
            tracing::debug!("cannot prune {}: {error:#}", folder.display());
        }
    }
}

/// What is due for a record that has so many newer ones.
fn fate(folder: &Path, newer: usize) -> Option<Fate> {
    let plain = fs::metadata(folder.join(FILE_NAME));
    let is_large = plain.as_ref().is_ok_and(|it| it.len() > LARGE_BYTES);
    let file = plain
        .or_else(|_| fs::metadata(folder.join(PACKED_NAME)))
        .ok()?;
    let age = file.modified().ok()?.elapsed().ok()?;
    let fate = if newer >= KEPT_RECORDS && age > KEPT_FOR {
        Some(Fate::Remove)
    } else {
        (is_large && newer >= UNPACKED_RECORDS && age > UNPACKED_FOR).then_some(Fate::Pack)
    };
    fate.filter(|_| {
        !fs::read_to_string(folder.join(KEPT_MARK))
            .is_ok_and(|length| length == file.len().to_string())
    })
}

fn prune_if_settled(folder: &Path, fate: Fate) -> Result<()> {
    unpack(folder)?;
    let file = File::open(folder.join(FILE_NAME))?;
    // The lock stops `fuzz-host file` from opening the record while it is being removed.
    file.try_lock()?;
    let settled = Record::load(&[folder.to_owned()]).is_ok_and(|record| {
        // A folder that is not named for its record was renamed or copied by someone who wants it.
        folder.ends_with(&record.header.id)
            && !record.filing_failed()
            && (record.header.kind == JobKind::Replay
                || !record.findings.iter().any(Entry::awaits_filing))
    });
    match fate {
        _ if !settled => fs::write(folder.join(KEPT_MARK), file.metadata()?.len().to_string())?,
        Fate::Pack => pack(folder)?,
        Fate::Remove => fs::remove_dir_all(folder)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::finding::{Filing, Finding};
    use crate::record::{Event, Header, Recorder, samples};

    fn write(records: &Path, id: &str, events: &[Event]) -> Recorder {
        let header = Header {
            id: id.to_owned(),
            ..samples::header(JobKind::Run)
        };
        let recorder = Recorder::create(&records.join(id), header).unwrap();
        events.iter().for_each(|event| recorder.emit(event.clone()));
        backdate(&records.join(id));
        recorder
    }

    fn backdate(folder: &Path) {
        let file = File::open(folder.join(FILE_NAME)).unwrap();
        file.set_modified(SystemTime::now() - KEPT_FOR * 2).unwrap();
    }

    /// Holds as many records as are always kept. Their names start with `z`, to sort as newest.
    fn full_folder() -> tempfile::TempDir {
        let records = tempfile::tempdir().unwrap();
        for number in 0..KEPT_RECORDS {
            write(records.path(), &format!("z{number}"), &[]);
        }
        records
    }

    fn pruned(records: &Path) -> Vec<String> {
        prune(records);
        let mut names: Vec<_> = fs::read_dir(records)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        assert_eq!(
            names.extract_if(.., |name| name.starts_with('z')).count(),
            KEPT_RECORDS
        );
        names
    }

    #[test]
    fn only_old_settled_records_beyond_the_newest_go() {
        let folder = full_folder();
        let records = folder.path();
        write(records, "old", &[]);
        write(
            records,
            "unfiled",
            &samples::found(0, &samples::bug('a', "B2")),
        );
        let ungranted = Finding {
            needs_grant: Some("grants = ['file']".into()),
            ..samples::bug('a', "B2")
        };
        write(records, "ungranted", &samples::found(0, &ungranted));
        let _in_use = write(records, "in-use", &[]);
        write(records, "recent", &[]).emit(Event::Noted("written to today".into()));
        write(records, "original", &[]);
        fs::rename(records.join("original"), records.join("renamed")).unwrap();
        write(records, "damaged", &[]);
        fs::write(records.join("damaged").join(FILE_NAME), "not a record").unwrap();
        backdate(&records.join("damaged"));
        fs::create_dir(records.join("notes")).unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        write(elsewhere.path(), "link", &[]);
        std::os::unix::fs::symlink(elsewhere.path().join("link"), records.join("link")).unwrap();

        assert_eq!(
            pruned(records),
            [
                "damaged", "in-use", "link", "notes", "recent", "renamed", "unfiled"
            ]
        );
    }

    #[test]
    fn a_large_record_is_packed_after_a_day_and_opens_whole_until_it_goes() {
        let records = tempfile::tempdir().unwrap();
        let (records, note) = (records.path(), "long ".repeat(200_000));
        let folder = [records.join("large")];
        write(records, "large", &[Event::Noted(note.clone())]);
        fs::write(folder[0].join("report.html"), &note).unwrap();
        fs::write(folder[0].join("report.md"), "short").unwrap();
        let files_beside = |newer: std::ops::Range<usize>| {
            newer.for_each(|number| _ = write(records, &format!("z{number}"), &[]));
            prune(records);
            let files = fs::read_dir(&folder[0]).into_iter().flatten().flatten();
            itertools::sorted(files.map(|it| it.file_name().into_string().unwrap()))
                .collect::<Vec<_>>()
        };

        assert_eq!(files_beside(0..23), [FILE_NAME, "report.html", "report.md"]);
        assert_eq!(files_beside(23..24), [PACKED_NAME, "report.md"]);
        assert_eq!(Record::load(&folder).unwrap().notes, [note]);
        assert_eq!(crate::history::find_digests(records).unwrap().count(), 25);
        drop(Recorder::reopen(&folder).unwrap());
        backdate(&folder[0]);
        assert_eq!(files_beside(24..99), [PACKED_NAME, "report.md"]);
        assert_eq!(files_beside(99..100), [""; 0]);
    }

    #[test]
    fn unfiled_records_do_not_hold_up_the_rest_and_go_once_they_are_filed() {
        let folder = full_folder();
        let records = folder.path();
        let bug = samples::bug('a', "B2");
        for number in 0..MAX_READ_AT_ONCE {
            write(records, &format!("a{number}"), &samples::found(0, &bug));
        }
        write(records, "b", &[]);
        assert!(pruned(records).contains(&"b".to_owned()));
        assert!(!pruned(records).contains(&"b".to_owned()));

        let filing = Filing::Created {
            task: "task_1".into(),
        };
        Recorder::reopen(&[records.join("a0")])
            .unwrap()
            .emit(Event::Filed {
                fingerprint: bug.fingerprint,
                filing,
            });
        backdate(&records.join("a0"));
        assert_eq!(pruned(records)[0], "a1");
    }
}
