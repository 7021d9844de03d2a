//! One valid call of each command, and how to tell afterwards that it did its work.
//!
//! The host sends three calls at once, so a group's fourth comes too late for a passing state.

use std::cell::Cell;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::listing::{LAG, MAX_PAGE};
use fuzz_host_checks::{jobs, saved};
use fuzz_host_sdk::records::{Execution, Job, Removal, SandboxInfo};
use fuzz_host_sdk::{Call, Entry, Sandbox, Step, Tree, check, org, poll};

/// The fields of `get` that no state changes.
const FIXED_FIELDS: [&str; 8] = [
    "sandboxId",
    "name",
    "description",
    "createdAt",
    "region",
    "runtime",
    "resources",
    "metadata",
];

/// Whether an accepted call did its work. It is asked once the sandbox is idle again.
pub type Worked = Box<dyn FnOnce() -> bool>;

pub struct Probe {
    /// What it must do if it is accepted.
    pub work: &'static str,
    pub needs: Needs,
    /// Prepares the call while the sandbox is idle. The mark is a word that no other call has.
    pub prepare: fn(&Target, String) -> Call<Worked>,
    /// Whether the sandbox has what the call with this mark makes. A refused call must not.
    pub has_made: fn(&Sandbox, &str) -> bool,
}

impl Probe {
    const fn making(self, has_made: fn(&Sandbox, &str) -> bool) -> Self {
        Probe { has_made, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Only a record, which a service may keep of a deleted sandbox.
    Record,
    /// The record of something that was done before.
    EarlierRecord,
    Sandbox,
    /// Something that was put into the sandbox before.
    Content,
}

pub struct Target<'a> {
    pub step: &'a Step,
    pub sandbox: Sandbox,
    /// Nothing can be prepared in a sandbox that is to get its first call.
    pub is_new: bool,
    prefix: String,
    marks: Cell<u32>,
}

impl<'a> Target<'a> {
    pub fn new(step: &'a Step, sandbox: &Sandbox, is_new: bool) -> Self {
        Target {
            step,
            sandbox: sandbox.clone(),
            is_new,
            prefix: step.name(""),
            marks: Cell::new(0),
        }
    }

    pub fn prepare(&self, probe: &Probe) -> Call<Worked> {
        self.prepare_with_mark(probe).0
    }

    pub fn prepare_with_mark(&self, probe: &Probe) -> (Call<Worked>, String) {
        self.marks.set(self.marks.get() + 1);
        let mark = format!("{}{}", self.prefix, self.marks.get());
        ((probe.prepare)(self, mark.clone()), mark)
    }

    /// A folder with the file `f`, which holds the mark. In a new sandbox, the home.
    fn folder(&self, mark: &str) -> String {
        if self.is_new {
            return HOME.to_owned();
        }
        let folder = path(mark);
        command::shell(
            &self.sandbox,
            &format!("mkdir -p {folder} && printf {mark} > {folder}/f"),
        );
        folder
    }

    /// The same, where `read` has been sent while the folder held something else.
    fn changed_folder<T: 'static>(&self, mark: &str, read: impl Fn(&str) -> Call<T>) -> Call<T> {
        if self.is_new {
            return read(HOME);
        }
        let folder = path(mark);
        command::shell(
            &self.sandbox,
            &format!("mkdir -p {folder} && cd {folder} && : > f && : > old"),
        );
        ask_before(read(&folder));
        command::shell(
            &self.sandbox,
            &format!("cd {folder} && rm old && printf {mark} > f"),
        );
        read(&folder)
    }

    fn ended_job(&self, mark: &str) -> Job {
        jobs::end_of(
            &self.sandbox,
            &jobs::start(&self.sandbox, &format!("echo {mark}")),
        )
    }

    /// The call has worked if this script then prints `text`.
    fn then_prints<T: 'static>(&self, call: Call<T>, script: String, text: String) -> Call<Worked> {
        let sandbox = self.sandbox.clone();
        later(call, move |_| {
            command::read(&sandbox, &format!("{{ {script}; }} 2>/dev/null")).trim() == text
        })
    }

    /// The removal has worked if it says that it found its path, and that is gone.
    fn then_lacks(&self, call: Call<Removal>, in_home: String) -> Call<Worked> {
        let sandbox = self.sandbox.clone();
        later(call, move |removal| {
            removal.found() != Some(false) && !has_path(&sandbox, &in_home)
        })
    }

    fn then_lists<T: 'static>(
        &self,
        call: Call<T>,
        checkpoint: String,
        is_listed: bool,
    ) -> Call<Worked> {
        let sandbox = self.sandbox.clone();
        let holds = move || has_checkpoint(&sandbox, &checkpoint) == is_listed;
        later(call, move |_| poll(LAG, holds, |it| *it))
    }
}

fn path(mark: &str) -> String {
    format!("{HOME}/{mark}")
}

/// Makes a call before the change that it is to show, so that an answer from a cache is wrong.
fn ask_before<T: 'static>(call: Call<T>) {
    call.run();
}

fn later<T: 'static>(call: Call<T>, worked: impl FnOnce(T) -> bool + 'static) -> Call<Worked> {
    call.map(|reply| Box::new(move || worked(reply)) as Worked)
}

pub fn has_same_details(before: &SandboxInfo, after: &SandboxInfo) -> bool {
    FIXED_FIELDS
        .iter()
        .all(|field| before.fields().json()[field] == after.fields().json()[field])
}

const fn probe(
    work: &'static str,
    needs: Needs,
    prepare: fn(&Target, String) -> Call<Worked>,
) -> Probe {
    Probe {
        work,
        needs,
        prepare,
        has_made: |_, _| false,
    }
}

fn has_path(sandbox: &Sandbox, in_home: &str) -> bool {
    !command::read(sandbox, &format!("ls -d {} 2>/dev/null", path(in_home)))
        .trim()
        .is_empty()
}

fn has_checkpoint(sandbox: &Sandbox, name: &str) -> bool {
    sandbox
        .checkpoints()
        .run()
        .iter()
        .any(|it| it.name() == name)
}

pub const RECORDS: &[Probe] = &[
    probe(
        "it gives the same details as ever",
        Needs::Record,
        |it, _| {
            let before = (!it.is_new).then(|| {
                command::answers(&it.sandbox);
                it.sandbox.get().run()
            });
            later(it.sandbox.get(), move |now| {
                before.is_none_or(|before| {
                    has_same_details(&before, &now) && now.executions() >= before.executions()
                })
            })
        },
    ),
    probe("it has the earlier events", Needs::Record, |it, _| {
        let before = if it.is_new {
            0
        } else {
            ask_before(it.sandbox.events());
            command::answers(&it.sandbox);
            it.sandbox.events().run().len()
        };
        later(it.sandbox.events(), move |now| now.len() >= before)
    }),
    probe("it has the earlier executions", Needs::Record, |it, _| {
        let list = || it.sandbox.executions().with("limit", MAX_PAGE);
        let earlier = (!it.is_new).then(|| {
            ask_before(list());
            it.sandbox.exec(["true"]).run().execution_id()
        });
        let has_it = move |all: &Vec<Execution>| {
            all.len() >= MAX_PAGE
                || earlier
                    .as_ref()
                    .is_none_or(|id| all.iter().any(|it| it.id() == *id))
        };
        if !it.is_new {
            poll(LAG, || list().run(), &has_it);
        }
        later(list(), move |all| has_it(&all))
    }),
];

pub const JOBS: &[Probe] = &[
    probe("it has the earlier jobs", Needs::Record, |it, mark| {
        let earlier = (!it.is_new).then(|| {
            ask_before(it.sandbox.jobs().with("limit", MAX_PAGE));
            it.ended_job(&mark)
        });
        let call = it.sandbox.jobs().with("limit", MAX_PAGE);
        later(call, |all| {
            earlier
                .is_none_or(|job| all.len() >= MAX_PAGE || all.iter().any(|it| it.id() == job.id()))
        })
    }),
    probe(
        "it gives the job as it ended",
        Needs::EarlierRecord,
        |it, mark| {
            let job = it.ended_job(&mark);
            later(it.sandbox.job(&job.id()), move |now| {
                (now.status(), now.exit_code()) == (job.status(), job.exit_code())
            })
        },
    ),
    probe(
        "it gives the job's output",
        Needs::EarlierRecord,
        |it, mark| {
            let job = it.ended_job(&mark);
            let read = || it.sandbox.job_logs(&job.id());
            let has_logs = jobs::stream_url(&job, "stdout").is_some();
            let before = poll(LAG, || read().run(), |logs| !has_logs || !logs.is_empty());
            later(read(), move |logs| logs == before)
        },
    ),
    probe("the job ends", Needs::EarlierRecord, |it, _| {
        let (sandbox, job) = (it.sandbox.clone(), jobs::start(&it.sandbox, "sleep 60"));
        later(sandbox.destroy_job(&job.id()).switch("force"), move |_| {
            poll(LAG, || sandbox.job(&job.id()).run().is_finished(), |it| *it)
        })
    }),
];

pub const READS: &[Probe] = &[
    probe("it lists the folder's file", Needs::Sandbox, |it, mark| {
        let is_new = it.is_new;
        later(
            it.changed_folder(&mark, |folder| it.sandbox.list(folder)),
            move |files| is_new || files.len() == 1,
        )
    }),
    probe("it gives the file's bytes", Needs::Content, |it, mark| {
        later(
            it.changed_folder(&mark, |folder| it.sandbox.read(&format!("{folder}/f"))),
            move |bytes| bytes == mark.as_bytes(),
        )
    }),
    probe(
        "the archive has the folder's file",
        Needs::Sandbox,
        |it, mark| {
            let (is_new, call) = (
                it.is_new,
                it.changed_folder(&mark, |folder| it.sandbox.download_archive(folder)),
            );
            later(call, move |tree| {
                is_new
                    || tree
                        .get("f")
                        .is_some_and(|it| it.content() == mark.as_bytes())
            })
        },
    ),
];

pub const WRITES: &[Probe] = &[
    probe("the folder is made", Needs::Sandbox, |it, mark| {
        it.then_prints(
            it.sandbox.make_folder(&path(&mark)),
            format!("ls -d {}", path(&mark)),
            path(&mark),
        )
    })
    .making(has_path),
    probe("the file is written", Needs::Sandbox, |it, mark| {
        it.then_prints(
            it.sandbox.write(&path(&mark), &mark),
            format!("cat {}", path(&mark)),
            mark,
        )
    })
    .making(has_path),
    probe("the archive is unpacked", Needs::Sandbox, |it, mark| {
        let call = it
            .sandbox
            .upload_archive(HOME, &Tree::from_iter([(&mark, Entry::file(mark.clone()))]));
        it.then_prints(call, format!("cat {}", path(&mark)), mark)
    })
    .making(has_path),
];

pub const REMOVALS: &[Probe] = &[
    probe(
        "the file is found and removed",
        Needs::Content,
        |it, mark| {
            let file = it.folder(&mark) + "/f";
            it.then_lacks(it.sandbox.remove_file(&file), mark + "/f")
        },
    ),
    probe(
        "the folder is found and removed",
        Needs::Content,
        |it, mark| {
            it.then_lacks(
                it.sandbox
                    .remove_folder(&it.folder(&mark))
                    .switch("recursive"),
                mark,
            )
        },
    ),
    probe(
        "the job stays as it ended",
        Needs::EarlierRecord,
        |it, mark| {
            let job = it.ended_job(&mark);
            later(it.sandbox.destroy_job(&job.id()), move |now| {
                now.is_finished()
                    && now
                        .exit_code()
                        .is_none_or(|code| Some(code) == job.exit_code())
            })
        },
    ),
];

pub const COMMANDS: &[Probe] = &[
    probe("the command runs once", Needs::Sandbox, |it, mark| {
        let file = path(&mark);
        let sandbox = it.sandbox.clone();
        later(sandbox.shell(&format!("echo ran >> {file}")), move |_| {
            let printed = command::read(&sandbox, &format!("cat {file} 2>/dev/null"));
            let runs = printed.lines().count();
            // No state is needed to explain a command that is repeated.
            check::that(command::NOT_ONCE, runs <= 1, "one run", runs);
            printed.trim() == "ran"
        })
    })
    .making(has_path),
    probe("the job runs once", Needs::Sandbox, |it, mark| {
        let (sandbox, file) = (it.sandbox.clone(), path(&mark));
        later(
            sandbox.start_job(["sh", "-c", &format!("echo ran >> {file}")]),
            move |job| {
                // A pause that comes after it may end it.
                let has_failed = jobs::end_of(&sandbox, &job).has_failed();
                has_failed
                    || command::read(&sandbox, &format!("cat {file} 2>/dev/null")).trim() == "ran"
            },
        )
    }),
];

/// `env` is not among the commands, since those wake a paused sandbox before it arrives.
pub const SAVING: &[Probe] = &[
    probe("the checkpoint is listed", Needs::Sandbox, |it, mark| {
        it.then_lists(it.sandbox.create_checkpoint(&mark), mark, true)
    })
    .making(has_checkpoint),
    probe("one snapshot is made", Needs::Sandbox, |it, _| {
        let sandbox = it.sandbox.clone();
        later(sandbox.create_snapshot(), move |(name, snapshot)| {
            let is_listed = poll(
                LAG,
                || saved::listed(&sandbox, &snapshot.id()),
                Option::is_some,
            )
            .is_some();
            let all = sandbox.snapshots().with("limit", MAX_PAGE).run().items;
            // This makes room for the next.
            let _ = org::delete_snapshot(&snapshot.id()).attempt();
            is_listed && all.iter().filter(|it| it.name() == name).count() == 1
        })
    }),
    probe("the variable is set", Needs::Sandbox, |it, mark| {
        it.then_prints(
            it.sandbox.set_env([(&mark, "set")]),
            format!("echo ${mark}"),
            "set".to_owned(),
        )
    }),
];

pub const HISTORY: &[Probe] = &[
    probe(
        "it has the earlier checkpoints",
        Needs::Record,
        |it, mark| {
            let earlier = (!it.is_new).then(|| {
                ask_before(it.sandbox.checkpoints());
                it.sandbox.create_checkpoint(&mark).run()
            });
            later(it.sandbox.checkpoints(), |all| {
                earlier.is_none_or(|made| all.iter().any(|it| it.name() == made.name()))
            })
        },
    ),
    probe("the checkpoint is gone", Needs::Content, |it, mark| {
        it.sandbox.create_checkpoint(&mark).run();
        it.then_lists(it.sandbox.delete_checkpoint(&mark), mark, false)
    }),
    probe("its total fits its page", Needs::Record, |it, _| {
        later(it.sandbox.snapshots(), |page| {
            page.total >= page.items.len() as u64
        })
    }),
];

pub const RESTORE: &[Probe] = &[probe(
    "the earlier file comes back",
    Needs::Content,
    |it, mark| {
        let file = it.folder(&mark) + "/f";
        it.sandbox.create_checkpoint(&mark).run();
        command::shell(&it.sandbox, &format!("rm {file}"));
        it.then_prints(it.sandbox.restore(&mark), format!("cat {file}"), mark)
    },
)];

/// What counts is that the sandbox works afterwards. The pause is last, since it changes the state.
pub const SLEEPING: &[Probe] = &[
    probe("the sandbox is awake", Needs::Sandbox, |it, _| {
        it.then_prints(
            it.sandbox.resume(),
            "echo awake".to_owned(),
            "awake".to_owned(),
        )
    }),
    probe("the sandbox can be woken", Needs::Sandbox, |it, _| {
        it.then_prints(
            it.sandbox.pause(),
            "echo awake".to_owned(),
            "awake".to_owned(),
        )
    }),
];
