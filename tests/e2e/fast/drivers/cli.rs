//! The `cli` driver against CLIs that misbehave, which are shell scripts.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use agentuity::command::{Call, Ending, EntryKind, Op, Reply, Trouble};
use agentuity::driver::{CliDriver, Driver, Environment, Options, StartError};
use rustix::process::{Signal, kill_process_group};
use serde_json::json;
use tempfile::TempDir;

use crate::support::mock::{KEY, call, entry};
use crate::support::{Running, TEST_ORG, apply, async_test, eventually, write_program};

pub const OPTIONS: Options = Options {
    max_output_bytes: 1 << 20,
    max_download_bytes: 1 << 20,
};

/// Starts a grandchild, notes both process ids, and then neither ends nor obeys SIGTERM.
const HANGS: &str =
    r#"trap '' TERM INT; sleep 600 & echo "$$ $!" > ~/new; pwd > ~/folder; mv ~/new ~/pids; wait"#;

/// A script that stands in for the CLI. Its home is the folder that it is in.
pub struct Fake(TempDir);

impl Fake {
    pub fn new(script: &str) -> Self {
        Fake::whole(&format!(
            "[ \"$1\" = --version ] && exec echo 2.0.21\n{script}"
        ))
    }

    fn whole(script: &str) -> Self {
        let fake = Fake(TempDir::new().unwrap());
        write_program(&fake.file("agentuity"), &format!("#!/bin/sh\n{script}\n"));
        fake
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    async fn try_start(&self, key: &str) -> Result<CliDriver, StartError> {
        let environment = Environment::local(
            vec![("AGENTUITY_API_KEY".into(), key.into())],
            self.0.path(),
        );
        CliDriver::start(Some(&self.file("agentuity")), environment, OPTIONS).await
    }

    pub async fn start(&self) -> CliDriver {
        self.try_start(KEY).await.unwrap()
    }

    async fn call(&self, call: &Call) -> Reply {
        self.start().await.call(call).await
    }

    async fn has_hung(&self) {
        eventually("the CLI has started", async || self.file("pids").exists()).await;
    }

    async fn leaves_nothing_behind(&self) {
        for pid in fs::read_to_string(self.file("pids"))
            .unwrap()
            .split_whitespace()
        {
            // A zombie has no command line.
            let is_dead = async || {
                fs::read(format!("/proc/{pid}/cmdline"))
                    .unwrap_or_default()
                    .is_empty()
            };
            eventually("its processes are dead", is_dead).await;
        }
        let folder = fs::read_to_string(self.file("folder")).unwrap();
        eventually("its folder is gone", async || {
            !Path::new(folder.trim()).exists()
        })
        .await;
    }
}

fn get() -> Call {
    call(Op::Get, &[])
}

pub fn tree_download() -> Call {
    call(Op::FsCpOut, &[("path", "/d"), ("recursive", "true")])
}

#[apply(async_test!)]
async fn a_cli_that_cannot_be_used_is_named_with_a_remedy() {
    let missing = Fake::new("");
    fs::remove_file(missing.file("agentuity")).unwrap();
    let broken = Fake::whole("echo 'env: bun: not found' >&2; exit 127");
    let logged_out = Fake::new("echo '[ERROR] Authentication required.' >&2; exit 1");
    for (fake, words) in [
        (missing, "--cli PATH"),
        (broken, "env: bun: not found"),
        (logged_out, "auth login"),
    ] {
        let message = fake.try_start("").await.err().unwrap().to_string();
        assert!(
            message.contains(words) && !message.contains('\n'),
            "{message}"
        );
    }
}

#[apply(async_test!)]
async fn a_login_that_only_the_cli_can_see_is_accepted() {
    assert!(Fake::new("echo '{}'").try_start("").await.is_ok());
}

#[apply(async_test!)]
async fn a_relative_path_survives_the_change_of_folder() {
    let fake = Fake::new("echo '{}'");
    let to_root: PathBuf = std::env::current_dir()
        .unwrap()
        .components()
        .skip(1)
        .map(|_| "..")
        .collect();
    let relative = to_root.join(fake.file("agentuity").strip_prefix("/").unwrap());
    let environment = Environment::local(Vec::new(), fake.0.path());
    let driver = CliDriver::start(Some(&relative), environment, OPTIONS)
        .await
        .unwrap();
    assert_eq!(driver.call(&get()).await.json, Some(json!({})));
}

#[apply(async_test!)]
async fn the_cli_starts_in_an_empty_folder_and_its_own_group_with_nothing_on_stdin() {
    let script = r#"cat; ls -A; read -r _ _ _ _ group _ < /proc/$$/stat
        echo "[$((group - $$)), \"$AGENTUITY_CLOUD_ORG_ID\", \"$AGENTUITY_REGION\", \"$CARGO\"]""#;
    assert_eq!(
        Fake::new(script).call(&get()).await.json,
        Some(json!([0, TEST_ORG, "usw", ""]))
    );
}

#[apply(async_test!)]
async fn endless_output_is_cut_off() {
    for script in ["yes", "yes >&2", "head -c 1048577 /dev/zero"] {
        let reply = Fake::new(script).call(&get()).await;
        assert_eq!(
            (reply.ending, reply.json),
            (Ending::TooLarge, None),
            "{script}"
        );
        assert!(reply.stdout.len() + reply.stderr.len() < 1 << 20);
    }
}

#[apply(async_test!)]
async fn binary_or_cut_off_output_is_no_document_and_no_trouble() {
    for script in [
        r"printf '\377\000\033{'",
        r#"printf '{"sandboxId": "sb'"#,
        "kill -SEGV $$",
    ] {
        let reply = Fake::new(&format!("ulimit -c 0; {script}"))
            .call(&get())
            .await;
        assert_eq!(
            (reply.json, reply.error, reply.trouble),
            (None, None, None),
            "{script}"
        );
    }
}

#[apply(async_test!)]
async fn the_deadline_kills_a_cli_that_ignores_sigterm_and_its_children() {
    let fake = Fake::new(HANGS);
    let driver = fake.start().await;
    // On a busy machine, a short deadline can pass before the script gets anywhere.
    let mut deadline = Duration::from_millis(200);
    while !fake.file("pids").exists() {
        assert_eq!(
            driver.call(&Call { deadline, ..get() }).await.ending,
            Ending::Deadline
        );
        deadline *= 2;
    }
    fake.leaves_nothing_behind().await;
}

#[apply(async_test!)]
async fn dropping_a_call_kills_its_processes() {
    let fake = Fake::new(HANGS);
    let (driver, hung) = (fake.start().await, get());
    tokio::select! {
        reply = driver.call(&hung) => panic!("it ended: {reply:?}"),
        () = fake.has_hung() => {}
    }
    fake.leaves_nothing_behind().await;
}

#[apply(async_test!)]
async fn a_child_that_outlives_the_cli_neither_delays_the_reply_nor_survives() {
    let fake = Fake::new("sleep 600 & echo $! > ~/pids; pwd > ~/folder; echo '{}'");
    let driver = fake.start().await;
    let reply = driver.call(&get()).await;
    assert_eq!(
        (reply.ending, reply.json),
        (Ending::Exited(0), Some(json!({})))
    );
    fake.leaves_nothing_behind().await;
}

/// The host that is killed is a second process of this test, which finds `HOME_OF_FAKE` set.
#[apply(async_test!)]
async fn the_cli_does_not_outlive_a_host_killed_with_sigkill() {
    const HOME_OF_FAKE: &str = "FUZZ_HOST_TEST_FAKE_CLI_HOME";
    if let Some(home) = std::env::var_os(HOME_OF_FAKE).map(PathBuf::from) {
        let environment = Environment::local(vec![("AGENTUITY_API_KEY".into(), KEY.into())], &home);
        let driver = CliDriver::start(Some(&home.join("agentuity")), environment, OPTIONS).await;
        driver.unwrap().call(&get()).await;
        return;
    }
    let fake = Fake::new(HANGS);
    let host = Running::start(
        Command::new(std::env::current_exe().unwrap())
            .arg("the_cli_does_not_outlive_a_host_killed_with_sigkill")
            .env(HOME_OF_FAKE, fake.0.path())
            .process_group(0)
            .stdout(Stdio::null()),
    );
    fake.has_hung().await;
    // The whole group, as a CI runner does it.
    kill_process_group(host.pid(), Signal::KILL).unwrap();
    host.wait();
    fake.leaves_nothing_behind().await;
    let folder = fs::read_to_string(fake.file("folder")).unwrap();
    let scratch = Path::new(folder.trim()).ancestors().nth(2).unwrap();
    eventually("the scratch folder is gone", async || !scratch.exists()).await;
}

#[apply(async_test!)]
async fn calls_take_turns_only_until_the_clis_database_exists() {
    // The first call creates it slowly. Each later one ends only once another is under way too.
    let script = r#"db=~/.config/agentuity; mkdir -p $db
        if [ ! -e $db/resource.db ]; then touch $db/resource.db; sleep 0.3; touch ~/ready; exec echo '{}'; fi
        [ -e ~/ready ] || { echo 'error: out of turn' >&2; exit 1; }
        echo >> ~/started; until [ "$(wc -l < ~/started)" -ge 2 ]; do sleep 0.02; done; echo '{}'"#;
    let fake = Fake::new(script);
    let (driver, get) = (fake.start().await, get());
    for reply in futures::future::join_all([(); 3].map(|()| driver.call(&get))).await {
        assert_eq!(reply.json, Some(json!({})), "{reply:?}");
    }
}

#[apply(async_test!)]
async fn a_call_that_finds_the_clis_database_locked_is_started_again_and_may_have_acted_twice() {
    let script = "[ -e ~/tried ] && exec echo '{}'; touch ~/tried; echo 'error: database is locked' >&2; exit 1";
    let reply = Fake::new(script).call(&call(Op::Pause, &[])).await;
    assert!(
        reply.is_success() && reply.may_have_acted_twice(),
        "{reply:?}"
    );

    let never = Fake::new("echo 'error: database is locked' >&2; exit 1")
        .call(&get())
        .await;
    assert_eq!(never.trouble, Some(Trouble::Machine));
}

#[apply(async_test!)]
async fn an_argument_too_long_for_the_system_is_the_machines_trouble() {
    let reply = Fake::new("echo '{}'")
        .call(&call(Op::Exec, &[("argv", &"x".repeat(3 << 20))]))
        .await;
    assert_eq!(reply.trouble, Some(Trouble::Machine));
    assert!(
        reply
            .error
            .unwrap()
            .message
            .contains("longer than this system allows")
    );
}

#[apply(async_test!)]
async fn uploads_never_land_where_bun_would_load_them() {
    let fake =
        Fake::new(r#"echo "[\"$(ls -A)\", \"$(cat fuzz-*/.env fuzz-file-0 2>/dev/null)\"]""#);
    let entries = vec![entry(".env", EntryKind::File, 0, b"A=1")];
    let tree = call(Op::FsCpIn, &[("path", "/d"), ("recursive", "true")]);
    for (upload, name) in [(tree, "fuzz-tree"), (call(Op::Create, &[]), "fuzz-file-0")] {
        let reply = fake
            .call(&Call {
                entries: entries.clone(),
                ..upload
            })
            .await;
        assert_eq!(reply.json, Some(json!([name, "A=1"])));
    }
}

#[apply(async_test!)]
async fn links_in_a_download_are_never_followed() {
    let fake = Fake::new(
        "ln -s ~/secret fuzz-download; mkdir fuzz-download-tree; cd fuzz-download-tree
         ln -s ~ home; mkfifo pipe; echo locked > file; chmod 0 file; echo '{}'",
    );
    fs::write(fake.file("secret"), "secret").unwrap();
    let home = fake.0.path().to_str().unwrap().as_bytes();
    let expected = [
        entry("file", EntryKind::File, 0, b"locked\n"),
        entry("home", EntryKind::Symlink, 0o777, home),
    ];
    assert_eq!(fake.call(&tree_download()).await.entries, expected);

    let reply = fake.call(&call(Op::FsCpOut, &[("path", "/f")])).await;
    assert_eq!((reply.entries, reply.json), (Vec::new(), None));
    assert_eq!(reply.error.unwrap().code.unwrap(), "UNREADABLE_DOWNLOAD");
}

#[apply(async_test!)]
async fn a_download_is_stopped_while_it_grows_past_the_limit() {
    for place in ["fuzz-download", "$TMPDIR/archive"] {
        let fake = Fake::new(&format!("head -c 2000000 /dev/zero > {place}; sleep 600"));
        assert_eq!(
            fake.call(&tree_download()).await.ending,
            Ending::TooLarge,
            "{place}"
        );
    }
}

#[apply(async_test!)]
async fn no_path_of_this_machine_is_in_a_reply() {
    let fake = Fake::new(
        r#"echo "{\"destination\": \"$PWD/fuzz-file\"}"
        echo "error: $TMPDIR/x $HOME/.config/agentuity/y
    at f ($HOME/lib/node_modules/@agentuity/cli/a.ts:1:2)
    at $HOME/b.ts:3:4" >&2"#,
    );
    let reply = fake.call(&get()).await;
    assert_eq!(reply.text("/destination"), Some("fuzz-file"));
    let expected = "error: ../tmp/x ~/.config/agentuity/y\n    at f (node_modules/@agentuity/cli/a.ts:1:2)\n    at b.ts:3:4\n";
    assert_eq!(reply.stderr, expected);
}

#[apply(async_test!)]
async fn an_old_cli_is_not_given_a_recursive_download() {
    let fake = Fake::whole(r#"[ "$1" = --version ] && exec echo 1.0.64; touch ~/called"#);
    assert_eq!(
        fake.call(&tree_download()).await.trouble,
        Some(Trouble::Unsupported)
    );
    assert!(!fake.file("called").exists());
}
