//! Real work, done offline with the runtime's own tools, still works after its sandbox is saved.

use std::time::Duration;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{Inventory, file_lost, jobs, lifecycle, saving};
use fuzz_host_sdk::{Check, Failure, Kind, Sandbox, Step, check, incidentally, org, poll};

const START_PATIENCE: Duration = Duration::from_secs(10);

/// Each script runs in one folder of the home.
struct Work {
    /// As a label has it.
    name: &'static str,
    /// How the name of the runtime that it needs begins.
    runtime: &'static str,
    make: &'static str,
    /// A job that keeps running.
    holder: Option<&'static str>,
    /// Prints `works` if it does.
    test: &'static str,
}

pub const BUN: Check = Check::new("bun", "A `bun install` outlives each saving", |step| {
    carry(
        step,
        &Work {
            name: "a `bun install`",
            runtime: "bun:",
            make: r##"mkdir package && cd package && echo '{"name":"dep","version":"1.0.0","bin":"cli.js"}' > package.json \
            && printf '#!/usr/bin/env bun\nconsole.log("works")' > cli.js && cd .. && bun pm pack --cwd package --destination .. \
            && echo '{"dependencies":{"dep":"./dep-1.0.0.tgz"}}' > package.json && bun install"##,
            holder: None,
            test: "node_modules/.bin/dep",
        },
    );
});

pub const VENV: Check = Check::new("venv", "A Python venv outlives each saving", |step| {
    carry(
        step,
        &Work {
            name: "a Python venv",
            runtime: "python:",
            make: r#"python3 -m venv --without-pip .venv && cd .venv/lib/python3*/site-packages && echo 'print("works")' > dep.py"#,
            holder: None,
            test: ".venv/bin/python -c 'import dep'",
        },
    );
});

pub const GIT: Check = Check::new("git", "A git repository outlives each saving", |step| {
    carry(
        step,
        &Work {
            name: "a git repository",
            runtime: "",
            make: "git init && : > tool && chmod +x tool && ln -s tool link && git add . \
            && git -c user.name=a -c user.email=a@example.com commit -m works && git gc",
            holder: None,
            test: "git fsck --no-progress && git status --porcelain && git log --format=%s",
        },
    );
});

/// What is committed lies in the write-ahead log for as long as the job has the database open.
pub const SQLITE: Check = Check::new(
    "sqlite",
    "An open SQLite database outlives each saving",
    |step| {
        carry(
            step,
            &Work {
                name: "an open SQLite database",
                runtime: "python:",
                make: "python3 -c 'import sqlite3'",
                holder: Some(
                    r#"python3 -c 'import sqlite3, time; db = sqlite3.connect("db"); db.executescript("pragma journal_mode = wal; create table t as select char(119, 111, 114, 107, 115)"); open("ready", "w"); time.sleep(900)'"#,
                ),
                test: r#"test -e ready && python3 -c 'import sqlite3; db = sqlite3.connect("db"); assert list(db.execute("pragma integrity_check")) == [("ok",)]; print(*db.execute("select * from t").fetchone())'"#,
            },
        );
    },
);

fn carry(step: &Step, work: &Work) {
    let runtimes = [vec![step.runtime()], step.runtimes()].concat();
    let Some(runtime) = runtimes.iter().find(|it| it.starts_with(work.runtime)) else {
        check::skip(format_args!("no runtime is fit for {}", work.name));
    };
    let sandbox = lifecycle::ready(
        org::create()
            .with("runtime", runtime)
            .with("memory", "1Gi")
            .incidental(),
    );
    let there = |script: &str| format!("cd {HOME}/work && {script}");
    let test = |sandbox: &Sandbox| {
        sandbox
            .shell(&format!("{{ {}; }} 2>&1", there(work.test)))
            .only_observes()
            .run()
    };
    let was_made = sandbox
        .shell(&format!("mkdir {HOME}/work; {}", there(work.make)))
        .incidental()
        .run()
        .exit_code()
        == Some(0);
    if let Some(holder) = work.holder.filter(|_| was_made) {
        incidentally(|| jobs::start(&sandbox, &there(holder)));
        poll(
            START_PATIENCE,
            || test(&sandbox),
            |it| it.stdout() == "works\n",
        );
    }
    if !was_made || test(&sandbox).stdout() != "works\n" {
        check::skip(format_args!(
            "the runtime's tools cannot make {}",
            work.name
        ));
    }
    let inventory = Inventory::take(&sandbox, &format!("{HOME}/work"));
    saving::outlives_each(
        &sandbox,
        &format!("rm -rf {HOME}/work"),
        |sandbox, after| {
            let printed = test(sandbox).stdout();
            if printed != "works\n" {
                command::answers(sandbox);
                inventory.check(sandbox, after);
            }
            let failure = Failure::composed(
                Kind::CorruptData,
                format!("real work is broken after {after}"),
            );
            check::that(
                failure.explained_by([file_lost(after)]),
                printed == "works\n",
                format_args!("{} that works", work.name),
                printed,
            );
        },
    );
}
