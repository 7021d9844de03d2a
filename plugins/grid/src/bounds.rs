//! Values beyond the usual sizes, and options that are left out. A service may refuse a long value
//! clearly. What it accepts, it keeps whole.

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{Format, SandboxModel, errors, jobs, lifecycle, saved};
use fuzz_host_sdk::generate::Printout;
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Call, Check, Entry, Failure, Judgement, Kind, Step, Tree, check, draw, org};

/// The most that the host lets a test ask for.
const LARGEST: [(&str, &str); 3] = [("memory", "1Gi"), ("cpu", "1000m"), ("disk", "2Gi")];
const LONGEST_TIME: &str = "20m";

fn text(length: usize) -> String {
    Printout::new(length, "x", "").text().to_owned()
}

fn many_variables(step: &Step) -> Vec<(String, String)> {
    let long = (step.name("LONG"), text(draw::size(5_000..=9_000)));
    (0..60)
        .map(|number| (step.name(&format!("V{number}")), number.to_string()))
        .chain([long])
        .collect()
}

fn at_its_largest<T: 'static>(call: Call<T>, variables: &[(String, String)]) -> Call<T> {
    let call = LARGEST
        .into_iter()
        .fold(call, |call, (option, amount)| call.with(option, amount));
    call.with_each(
        "env",
        variables
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    )
}

fn is_kept(what: &str, judgement: Option<Judgement>, given: &str, kept: Option<String>) {
    let failure = Failure::composed(
        Kind::CorruptData,
        format!("a long {what} is accepted, and not kept"),
    );
    check::same_bytes(failure.judged(judgement), given, kept.unwrap_or_default());
}

pub const CREATE: Check = Check::new(
    "create",
    "`create` keeps long options, or refuses them",
    |step| {
        let (description, note, variables) = (
            text(draw::size(260..=1_100)),
            text(draw::size(1_100..=70_000)),
            many_variables(step),
        );
        let call = org::create()
            .with("description", &description)
            .with("metadata", format!(r#"{{"note":"{note}"}}"#));
        let call = call
            .with("idle-timeout", LONGEST_TIME)
            .with("paused-timeout", LONGEST_TIME);
        if let Some(sandbox) = errors::may_refuse(at_its_largest(call, &variables), "") {
            let info = lifecycle::reaches(&sandbox, Phase::Ready, "create");
            is_kept("description", None, &description, info.description());
            is_kept("metadata", None, &note, info.fields().get("metadata.note"));
            let mut model = SandboxModel::of(step, sandbox);
            model.created_with(&variables);
            model.check();
            lifecycle::delete(model.sandbox());
        }
    },
);

pub const RUN: Check = Check::new("run", "`run` takes long options, or refuses them", |step| {
    let arguments = Vec::from_iter(
        (0..300)
            .map(|number| number.to_string())
            .chain([text(9_000)]),
    );
    let call = org::run([
        "sh",
        "-c",
        r#"echo $# "$(env | grep -c "^$0")""#,
        &step.name(""),
    ])
    .with_each("argv", &arguments);
    let call = call
        .with("description", text(300))
        .with("timeout", LONGEST_TIME);
    if let Some((_, output)) = errors::may_refuse(at_its_largest(call, &many_variables(step)), "") {
        if output.combined().ends_with(" 0\n") {
            lifecycle::rule_out_create(step, "short");
        }
        is_kept("input of `run`", None, "301 61\n", Some(output.combined()));
    }
});

pub const COMMANDS: Check = Check::new(
    "commands",
    "A job, a time-out and a name can be long",
    |step| {
        let sandbox = step.sandbox();
        check::input("a time-out of a day", || {
            let output =
                errors::may_refuse(sandbox.exec(["echo", "done"]).with("timeout", "24h"), "");
            output.iter().for_each(|it| command::prints(it, "done\n"));
        });
        check::input("a job's arguments", || {
            let (file, long) = (step.path("arguments"), text(9_000));
            let call = sandbox.start_job([
                "sh",
                "-c",
                &format!(r#"echo $# "$1" > {file}"#),
                "sh",
                &long,
            ]);
            if let Some(job) = errors::may_refuse(call.with_each("argv", ["word"; 300]), "") {
                jobs::end_of(sandbox, &job);
                is_kept(
                    "argument of a job",
                    None,
                    &format!("301 {long}\n"),
                    Some(command::read(sandbox, &format!("cat {file}"))),
                );
            }
        });
        check::input("a variable's name", || {
            let (mut model, name) = (SandboxModel::new(step), step.name(&"N".repeat(300)));
            model.try_env(&[(name.clone(), "value".to_owned())], &[]);
            model.check();
            model.try_env(&[], &[name]);
            model.check();
        });
    },
);

pub const PATHS: Check = Check::new("paths", "Each command takes a path of 700 bytes", |step| {
    let (mut model, folder) = (SandboxModel::new(step), vec!["n".repeat(230); 3].join("/"));
    model.make_folder(&folder);
    model.check();
    model.upload(&format!("{folder}/file"), b"far");
    model.check_download(&format!("{folder}/file"));
    model.check_listing(&folder);
    model.upload_tree(
        &folder,
        &Tree::from_iter([("more", Entry::file("more"))]),
        Format::Tar,
    );
    model.check_tree_download(&folder, Format::Tar);
    model.remove(&format!("{folder}/file"));
    model.check();
    model.remove(&folder);
    model.check();
    model.clear();
});

/// No source says which folder that is, so the commands only have to agree.
pub const DEFAULT_PATHS: Check = Check::new(
    "default-paths",
    "With no path, all commands use one folder",
    |step| {
        const APART: Failure = Failure::new(
            Kind::InconsistentState,
            "with no path, the file commands do not use one folder",
        );
        // Its home is still small enough to download.
        let (sandbox, name) = (
            lifecycle::ready(org::create().incidental()),
            step.name("file"),
        );
        sandbox
            .call("fs upload")
            .attach(&name, &Entry::file("text"))
            .run();
        let found = command::read(&sandbox, &format!("find {HOME} -name {name}"));
        check::that(
            APART,
            found.contains(&name),
            "the upload is in the home",
            found,
        );
        let listed = sandbox.call("fs ls").run().fields();
        check::that(
            APART,
            listed.json().to_string().contains(&name),
            format_args!("a listing with {name}"),
            listed,
        );
        let tree = sandbox.call("fs download").run().tree();
        check::that(
            APART,
            tree.get(&name).is_some(),
            format_args!("an archive with {name}"),
            tree.iter().map(|it| it.0).collect::<Vec<_>>(),
        );
        lifecycle::delete(&sandbox);
    },
);

pub const SAVED: Check = Check::new(
    "saved",
    "Long names, tags and descriptions are kept",
    |step| {
        check::input("a checkpoint's name", || {
            let (mut model, name) = (
                SandboxModel::new(step).plain(),
                step.name(&"n".repeat(draw::size(240..=300))),
            );
            if model.try_checkpoint(&name) {
                model.check_checkpoints("`checkpoint create`");
            }
        });
        check::input("a snapshot's tag and description", || {
            let (description, [tag, other]) = (
                text(draw::size(260..=5_000)),
                ["a", "b"].map(|it| it.repeat(128)),
            );
            let call = step
                .sandbox()
                .create_snapshot()
                .with("tag", &tag)
                .with("description", &description);
            if let Some((_, snapshot)) = errors::may_refuse(call, "") {
                let recorded = saved::snapshot_recorded(&snapshot);
                if recorded.tag().as_ref() != Some(&tag) {
                    // If a short tag is not kept either, that is the bug.
                    saved::create_snapshot(step.sandbox().create_snapshot(), Some("short"));
                }
                is_kept(
                    "tag",
                    Some(Judgement::field("tag", [&*tag])),
                    &tag,
                    recorded.tag(),
                );
                is_kept("description", None, &description, recorded.description());
                is_kept(
                    "tag",
                    None,
                    &other,
                    org::tag_snapshot(&snapshot.id(), Some(&other)).run(),
                );
            }
        });
    },
);
