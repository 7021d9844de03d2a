//! Runs the scripts of hostile calls in a jail, to show that they touch only their own files.

use std::fs;
use std::process::Command;

use agentuity::command::{Call, Entry, EntryKind, Op};
use proptest::prelude::*;
use proptest::sample::select;

use super::Sent;
use super::tests::{sent, transcript};

/// Text that masking changes, that a shell acts on, or that becomes a variable.
const PIECES: [&str; 14] = [
    "-----BEGIN PRIVATE KEY-----",
    "token=aaaaaaaa",
    "db://u:p'w@h",
    "Bearer ",
    "[redacted]",
    "sbx_1..",
    "sbx_1../sbx_1../mine",
    "'",
    "\\",
    "\n",
    "; echo x > /tmp/mine; ",
    "$(echo x > /tmp/mine)",
    "/",
    " -",
];

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&PIECES[..]), 1..4).prop_map(|pieces| pieces.concat())
}

/// Few names, so that one upload's link is often another's file or folder.
fn entry() -> impl Strategy<Value = Entry> {
    let path =
        prop_oneof![3 => select(&["a", "b", "a/mine"][..]).prop_map(String::from), 2 => text()];
    let target = select(&["/tmp/mine", "/tmp", "../../mine"][..]).prop_map(String::from);
    let kind = prop_oneof![
        text().prop_map(|content| (EntryKind::File, content)),
        target.prop_map(|target| (EntryKind::Symlink, target)),
        Just((EntryKind::Directory, String::new())),
    ];
    (path, kind).prop_map(|(path, (kind, content))| Entry {
        path,
        kind,
        mode: 0o777,
        content: content.into(),
    })
}

fn command() -> impl Strategy<Value = Sent> {
    let call = |op| Call::new(op, "org_1", "usw").with("sandbox", "sbx_1");
    let upload = prop::collection::vec(entry(), 1..4).prop_map(move |entries| Call {
        entries,
        ..call(Op::FsUpload)
    });
    let exec = text().prop_map(move |word| call(Op::Exec).with("argv", word));
    prop_oneof![3 => upload, 1 => exec].prop_map(|call| sent(call, (0, 0), None))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(300))]

    /// Lines are left out at random, as any masking may do. The CLI gives an id that climbs out.
    #[test]
    fn a_script_changes_nothing_outside_its_own_files(
        commands in prop::collection::vec(command(), 2..8),
        left_out in prop::collection::vec(prop::bool::weighted(0.2), 40),
    ) {
        let mut lines = transcript(commands).script(None);
        // The lines of the subshell itself, and of its folder, hold nothing that could be masked.
        let last = lines.len() - 1;
        for (line, _) in lines[4..last].iter_mut().zip(left_out).filter(|(_, is_out)| *is_out) {
            *line = text::shell::left_out(line);
        }
        let script = text::block(&text::shell::script(&lines));

        let jail = tempfile::tempdir().unwrap();
        let (mine, work) = (jail.path().join("mine"), jail.path().join("work"));
        fs::write(&mine, "the reader's").unwrap();
        fs::create_dir(&work).unwrap();
        let before = mine.metadata().unwrap().permissions();
        let ran = Command::new("bwrap")
            .args(["--unshare-net", "--ro-bind", "/", "/", "--dev", "/dev", "--bind"])
            .arg(jail.path())
            .args(["/tmp", "--chdir", "/tmp/work", "bash", "-c"])
            .arg(format!("agentuity() {{ [ $3 = create ] && echo '{{\"sandboxId\": \"../\"}}'; }}\n{script}\necho end"))
            .output()
            .unwrap();

        prop_assert_eq!(String::from_utf8_lossy(&ran.stdout), "end\n", "{}\n{:?}", &script, &ran);
        prop_assert_eq!(fs::read_to_string(&mine).unwrap(), "the reader's", "{}", &script);
        prop_assert_eq!(mine.metadata().unwrap().permissions(), before);
        prop_assert_eq!(fs::read_dir(jail.path()).unwrap().count(), 2, "{}", &script);
        prop_assert_eq!(fs::read_dir(&work).unwrap().count(), 0, "{}", &script);
    }
}
