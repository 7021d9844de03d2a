//! Writes a record to its folder, and reads it back.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use text::secrets;

use super::pack::{record_in, unpack};
use super::state::LINE_LOST;
use super::{Event, FORMAT_VERSION, Header, Record};
use crate::lines;

/// Its writer holds an exclusive lock on it.
pub const FILE_NAME: &str = "record.jsonl";

/// Sees each event once it is part of the record.
pub trait Observer: Send {
    fn observe(&mut self, event: &Event, record: &Record);

    /// Sees how far a single run has come, which the record does not keep.
    fn advance(&mut self, _: Advance) {}
}

#[derive(Clone, Copy)]
pub struct Advance {
    pub checks_done: usize,
    pub checks: usize,
    pub time_left: Duration,
}

/// A record that is being written.
pub struct Recorder(Events);

/// Adds events to a record, and cannot read it. If the disk fails, the record goes on in memory,
/// so that teardown and the report still happen.
#[derive(Clone)]
pub struct Events(Arc<Mutex<State>>);

struct State {
    record: Record,
    files: Vec<(PathBuf, File)>,
    observer: Option<Box<dyn Observer>>,
    broken: bool,
}

impl Recorder {
    pub fn create(folder: &Path, header: Header) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let cannot = || {
            format!(
                "cannot write a record to {}; choose another folder with --out",
                folder.display()
            )
        };
        fs::create_dir_all(folder).with_context(cannot)?;
        let file = match OpenOptions::new().append(true).create_new(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!(
                    "{} already holds a record; choose another folder with --out",
                    folder.display()
                )
            }
            file => file.with_context(cannot)?,
        };
        file.lock()
            .and_then(|()| lines::append(&file, &Event::Started(header.clone())))
            .with_context(cannot)?;
        Ok(Self::new(Record::new(header), vec![(path, file)]))
    }

    /// Opens finished records as one. New events go to each of them.
    pub fn reopen(folders: &[PathBuf]) -> Result<Self> {
        let mut record = Record::load(folders)?;
        record.findings.forget_tasks_that_a_job_lacks();
        let mut files = Vec::new();
        for folder in folders {
            let path = file_of(folder);
            let cannot = || format!("cannot add to {}", path.display());
            unpack(folder).with_context(cannot)?;
            let file = OpenOptions::new()
                .read(true)
                .append(true)
                .open(&path)
                .with_context(cannot)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => bail!(
                    "{} is in use by another fuzz-host; wait for it",
                    path.display()
                ),
                locked => locked.with_context(cannot)?,
            }
            lines::end_last_line(&file).with_context(cannot)?;
            files.push((path, file));
        }
        Ok(Self::new(record, files))
    }

    /// One that is written nowhere.
    pub(crate) fn in_memory(header: Header) -> Self {
        Self::new(Record::new(header), Vec::new())
    }

    fn new(record: Record, files: Vec<(PathBuf, File)>) -> Self {
        Recorder(Events(Arc::new(Mutex::new(State {
            record,
            files,
            observer: None,
            broken: false,
        }))))
    }

    /// Sets the observer, which first sees the `Started` event.
    pub fn observe_with(&self, mut observer: Box<dyn Observer>) {
        let mut state = self.0.0.lock();
        observer.observe(&Event::Started(state.record.header.clone()), &state.record);
        state.observer = Some(observer);
    }

    /// What the events so far add up to.
    pub fn record(&self) -> Record {
        self.0.0.lock().record.clone()
    }
}

impl Deref for Recorder {
    type Target = Events;

    fn deref(&self) -> &Events {
        &self.0
    }
}

impl Events {
    /// Redacts the event, then appends it.
    pub fn emit(&self, mut event: Event) {
        event.mask_scripts();
        let mut json = serde_json::to_value(&event).expect("events are plain data");
        secrets::redact_json(&mut json);
        let mut state = self.0.lock();
        let mut failures = Vec::new();
        state.files.retain(|(path, file)| {
            // Filing starts only once a finding is safely on disk.
            let durable = || {
                if matches!(event, Event::Found(_)) {
                    file.sync_data()
                } else {
                    Ok(())
                }
            };
            let written = lines::append(file, &json).and_then(|()| durable());
            written
                .map_err(|error| {
                    failures.push(format!("cannot write to {}: {error}", path.display()))
                })
                .is_ok()
        });
        state.broken |= !failures.is_empty();
        // The masked event fails to parse only if a secret equals one of the format's own words.
        state.apply(serde_json::from_value(json).unwrap_or(event));
        failures
            .into_iter()
            .for_each(|failure| state.apply(Event::Problem(failure)));
    }

    /// Adds a note, unless it is a repeat.
    pub fn note(&self, text: String) {
        if !self.0.lock().record.notes.contains(&text) {
            self.emit(Event::Noted(text));
        }
    }

    /// Adds a problem, unless it is a repeat.
    pub fn problem(&self, text: String) {
        if !self.0.lock().record.problems.contains(&text) {
            self.emit(Event::Problem(text));
        }
    }

    pub fn advance(&self, progress: Advance) {
        if let Some(observer) = &mut self.0.lock().observer {
            observer.advance(progress);
        }
    }

    pub(crate) fn has_leftovers(&self) -> bool {
        !self.0.lock().record.leftovers.is_empty()
    }

    /// Whether events have failed to reach the disk.
    pub fn broken(&self) -> bool {
        self.0.lock().broken
    }
}

impl State {
    fn apply(&mut self, event: Event) {
        self.record.apply(event.clone());
        if let Some(observer) = &mut self.observer {
            observer.observe(&event, &self.record);
        }
    }
}

impl Record {
    /// Reads the records in these folders as one.
    pub fn load(folders: &[PathBuf]) -> Result<Record> {
        let mut merged: Option<Record> = None;
        let mut ids = BTreeSet::new();
        for folder in folders {
            let path = record_in(folder).with_context(|| {
                format!(
                    "{} holds no {FILE_NAME}; name the folder that a run wrote",
                    folder.display()
                )
            })?;
            let jobs_before = ids.len();
            let mut cut_lines = 0;
            lines::read(&path, FORMAT_VERSION, |event: Option<Event>| {
                let Some(mut event) = event else {
                    cut_lines += 1;
                    return Ok(());
                };
                // A line that is cut short after the job's end is only that of a later filing.
                if let (Event::Finished { .. }, Some(record), 1..) =
                    (&event, &mut merged, cut_lines)
                {
                    record.apply(Event::Problem(LINE_LOST.to_owned()));
                }
                event.mask_scripts();
                if let Event::Started(header) = &event {
                    ensure!(ids.insert(header.id.clone()), "this record was named twice");

                    let mixed = merged
                        .as_ref()
                        .is_some_and(|first| first.header.service() != header.service());
                    ensure!(
                        !mixed,
                        "records from the emulator and from a real service cannot be taken together"
                    );
                }
                match (&mut merged, event) {
                    (Some(record), event) => record.apply(event),
                    (None, Event::Started(header)) => merged = Some(Record::new(header)),
                    (None, _) => bail!("the record does not start with its header"),
                }
                Ok(())
            })?;
            ensure!(ids.len() > jobs_before, "{} is empty", path.display());
            if let Some(record) = &mut merged {
                record.close_runs();
                record.cut_lines += cut_lines;
            }
        }
        merged.context("no record was named")
    }
}

fn file_of(folder: &Path) -> PathBuf {
    folder.join(FILE_NAME)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::JobKind;
    use super::super::samples::{self, Outcome};
    use super::*;

    /// The file of a run with a pass and a bug, in which this text was noted, and its record.
    fn written(text: &str) -> (Vec<u8>, Record) {
        let folder = tempfile::tempdir().unwrap();
        let recorder = Recorder::create(folder.path(), samples::header(JobKind::Run)).unwrap();
        let steps = [
            (samples::action("A1"), Outcome::Pass),
            (
                samples::action("B2"),
                Outcome::Fail(Box::new(samples::bug('a', "B2"))),
            ),
        ];
        recorder.emit(Event::Noted(text.to_owned()));
        samples::run(0, "usw", &steps)
            .into_iter()
            .for_each(|event| recorder.emit(event));
        (fs::read(file_of(folder.path())).unwrap(), recorder.record())
    }

    fn load(bytes: &[u8]) -> Result<Record> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(file_of(folder.path()), bytes).unwrap();
        Record::load(&[folder.path().to_owned()])
    }

    #[test]
    fn a_record_from_a_served_emulator_is_not_taken_with_a_real_one() {
        let folders = ["https://catalyst.example.test", "http://127.0.0.1:8787"].map(|endpoint| {
            let folder = tempfile::tempdir().unwrap();
            let header = Header {
                id: endpoint.into(),
                endpoint: endpoint.into(),
                ..samples::header(JobKind::Run)
            };
            Recorder::create(folder.path(), header).unwrap();
            folder
        });
        let error = Record::load(&folders.each_ref().map(|it| it.path().to_owned())).unwrap_err();
        assert!(format!("{error:#}").contains("cannot be taken together"));
    }

    proptest! {
        #[test]
        fn a_record_reads_back_whatever_its_text(text in any::<String>()) {
            let (bytes, record) = written(&text);
            let loaded = load(&bytes).unwrap();
            prop_assert_eq!((&loaded.header, &loaded.notes), (&record.header, &record.notes));
            prop_assert_eq!(&loaded.findings[0].finding, &record.findings[0].finding);
        }

        #[test]
        fn a_record_cut_anywhere_after_its_header_keeps_its_whole_lines(text in any::<String>(), cut in any::<prop::sample::Index>()) {
            let (bytes, _) = written(&text);
            let header = bytes.iter().position(|byte| *byte == b'\n').unwrap();
            let kept = &bytes[..header + cut.index(bytes.len() - header)];
            let has_finding = kept.split(|byte| *byte == b'\n').any(|line| matches!(serde_json::from_slice(line), Ok(Event::Found(_))));
            prop_assert_eq!(load(kept).unwrap().findings.len(), usize::from(has_finding));
        }

        #[test]
        fn a_damaged_record_is_read_or_gets_a_line_number(at in any::<prop::sample::Index>(), junk in prop::collection::vec(any::<u8>(), 1..9)) {
            let (mut bytes, _) = written("a note");
            let at = at.index(bytes.len());
            bytes.splice(at..=at, junk);
            if let Err(error) = load(&bytes) {
                prop_assert!(format!("{error:#}").contains(", line "), "{error:#}");
            }
        }
    }
}
