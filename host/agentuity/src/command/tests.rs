//! The command line that a call becomes, the calls that are refused, and the pasteable lines.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use proptest::prelude::*;
use semver::Version;
use strum::IntoEnumIterator;

use super::*;
use crate::versions::Quirks;

fn call(op: Op) -> Call {
    let call = Call::new(op, "org_1", "usw");
    match op.spec().param("sandbox") {
        Some(param) if param.required => call.with("sandbox", "sbx_1"),
        _ => call,
    }
}

fn entry(path: &str, kind: EntryKind, content: impl Into<Vec<u8>>) -> Entry {
    Entry {
        path: path.to_owned(),
        kind,
        mode: 0o755,
        content: content.into(),
    }
}

fn tree(entries: Vec<Entry>) -> Call {
    Call {
        entries,
        ..call(Op::FsCpIn).with("path", "/d").with("recursive", true)
    }
}

/// Runs the call's lines in `folder`, and gives the arguments that `agentuity` received.
fn paste(call: &Call, folder: &Path) -> Vec<String> {
    let lines = call.shell_lines();
    assert!(
        lines.iter().all(|line| !line.contains(char::is_control)),
        "{lines:?}"
    );
    let script = format!(
        "agentuity() {{ printf '%s\\0' \"$@\"; }}\n{}",
        lines.join("\n")
    );
    let output = Command::new("bash")
        .args(["-ec", &script])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout)
        .unwrap()
        .split_terminator('\0')
        .map(String::from)
        .collect()
}

#[test]
fn values_never_stand_where_a_flag_could() {
    let exec = call(Op::Exec).with("argv", "--json").with("timeout", "-v");
    assert_eq!(
        exec.argv(&Quirks::default()).join(" "),
        "cloud sandbox exec --timeout=-v --json -- sbx_1 --json"
    );
}

#[test]
fn region_and_confirm_go_only_where_the_cli_takes_them() {
    let with = |flag: &str| {
        Op::iter()
            .filter(|&op| call(op).argv(&Quirks::default()).contains(&flag.to_owned()))
            .collect_vec()
    };
    assert_eq!(
        with("--region=usw"),
        [Op::Create, Op::Run, Op::SnapshotBuild]
    );
    assert_eq!(
        with("--confirm"),
        [Op::Delete, Op::CheckpointDelete, Op::SnapshotDelete]
    );
}

#[test]
fn an_older_cli_goes_without_tuning_options_and_unsafe_calls() {
    let (old, new) = (
        Quirks::of(&Version::new(1, 0, 54)),
        Quirks::of(&Version::new(2, 0, 21)),
    );
    let create = call(Op::Create).with("paused-timeout", "5m");
    let has_option = |quirks| {
        create
            .argv(quirks)
            .contains(&"--paused-timeout=5m".to_owned())
    };
    assert!(has_option(&new) && !has_option(&old));
    for call in [call(Op::JobLogs), call(Op::FsCpOut).with("recursive", true)] {
        assert!(old.objection(&call).is_some() && new.objection(&call).is_none());
    }
    assert_eq!(old.objection(&call(Op::FsCpOut)), None);
}

#[test]
fn each_invalid_form_breaks_each_command_that_it_applies_to() {
    for (op, form) in Op::iter()
        .cartesian_product(Invalid::iter())
        .filter(|&(op, form)| form.applies_to(op))
    {
        let argv = Call {
            invalid: Some(form),
            ..call(op)
        }
        .argv(&Quirks::default());
        match form {
            Invalid::MissingArgument => assert_eq!(argv.last().unwrap(), "--json"),
            _ => assert!(argv.concat().contains(BOGUS), "{argv:?}"),
        }
    }
}

#[test]
fn a_call_that_could_reach_beyond_what_it_names_is_refused() {
    let file = |path| entry(path, EntryKind::File, "x");
    let link = |path, target| entry(path, EntryKind::Symlink, target);
    for call in [
        call(Op::CheckpointDelete).with("checkpoint", ".."),
        call(Op::JobGet).with("job", "../../x"),
        Call {
            entries: vec![file("a:/etc/passwd")],
            ..call(Op::Create)
        },
        Call {
            entries: vec![link("a", "/etc/passwd")],
            ..call(Op::FsCpIn)
        },
        tree(vec![file("../a")]),
        tree(vec![file("/a")]),
        tree(vec![file("@a")]),
        tree(vec![file(r"..\a")]),
        tree(vec![file("a"), file("a")]),
        tree(vec![link("a", "/etc")]),
        tree(vec![link("d/a", "../../x")]),
        tree(vec![link("here", "."), link("up", "here/..")]),
        tree(vec![link("a", "b"), file("a/c")]),
    ] {
        assert!(call.check().is_err(), "{call:?}");
        assert!(call.shell_lines().iter().all(|line| line.starts_with(':')));
    }
    assert_eq!(
        tree(vec![file("d/@a"), link("d/b", "../missing")]).check(),
        Ok(())
    );
}

#[test]
fn pasted_lines_make_the_input_files() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("-a b/it's", b"100%\n\\n $HOME\n".to_vec()),
        ("binary", (0..=255).collect()),
        ("empty", Vec::new()),
        ("large text", "é".repeat(3000).into_bytes()),
        ("large zeros", vec![0; 5000]),
    ];
    let mut entries = files
        .iter()
        .map(|(path, content)| entry(path, EntryKind::File, content.clone()))
        .collect_vec();
    entries.push(entry("link", EntryKind::Symlink, "-a b"));
    paste(&tree(entries), folder.path());
    let made = folder.path().join(local::TREE);
    for (path, content) in files {
        assert_eq!(std::fs::read(made.join(path)).unwrap(), content, "{path}");
    }
    assert_eq!(
        made.join("binary").metadata().unwrap().permissions().mode() & 0o777,
        0o755
    );
    assert_eq!(made.join("link").read_link().unwrap(), Path::new("-a b"));
}

#[test]
fn a_secret_is_masked_inside_its_quotes_and_an_endless_line_does_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let exec = |value: &str| paste(&call(Op::Exec).with("argv", value), folder.path()).pop();
    assert_eq!(
        exec("API_KEY=hunter2hunter2 b").unwrap(),
        "API_KEY=[redacted] b"
    );
    assert_eq!(
        exec("db://user:pass'word@host").unwrap(),
        "db://user:[redacted]@host"
    );
    assert_eq!(exec("##[error]").unwrap(), "##[error]");
    assert_eq!(exec(&"x; ".repeat(6000)), None);
}

#[test]
fn lines_stay_short_however_much_is_uploaded() {
    let entries =
        (0..500).map(|index| entry(&format!("f{index}"), EntryKind::File, vec![0xff; 20_000]));
    let lines = tree(entries.collect()).shell_lines();
    assert!(lines.concat().len() < 10_000);
    assert!(lines.contains(&"# 460 more entries are left out".to_owned()));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn a_pasted_command_has_the_same_arguments(
        values in prop::collection::vec("([^\0]|[ '\"\\\\$!\n\t=~*\u{202e}-]){0,12}", 1..20),
    ) {
        let run = values.iter().fold(call(Op::Run), |run, value| run.with("argv", value).with("env", value));
        prop_assert_eq!(paste(&run, tempfile::tempdir().unwrap().path()), run.argv(&Quirks::default()));
    }
}
