//! The driver that spawns the real `agentuity` CLI.

mod caller;
mod process;
mod schema;
mod scratch;
mod script;
mod session_log;
mod staging;

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use process::{Printed, Process};
pub use schema::schema_mismatches;
use scratch::Scratch;
pub use script::ScriptRunner;
use semver::Version;
use session_log::SessionLog;
use staging::Stage;
use tokio::sync::{Mutex, MutexGuard};

use super::api::StreamReader;
use super::{Capabilities, Driver, Environment, Options, StartError, output, refusal, unsent};
use crate::command::{Call, Download, Ending, Op, Reply, Resource, Route, Trouble};

/// For questions that need no service. A cold start on a busy machine takes seconds.
const INQUIRY_DEADLINE: Duration = Duration::from_secs(60);
/// The CLI's schema, its longest answer about itself, is about 1 MB.
const MAX_INQUIRY_BYTES: u64 = 16 << 20;
/// How long a call waits for an earlier one to create the CLI's database, should that one hang.
const COLD_HOME_WAIT: Duration = Duration::from_secs(15);
/// How often a call is started while other calls have the CLI's database locked.
const MAX_STARTS: u32 = 5;
/// How much of a broken CLI's complaint fits into a one-line error.
const MAX_CAUSE_CHARS: usize = 200;

pub struct CliDriver {
    program: PathBuf,
    version: Version,
    capabilities: Capabilities,
    environment: Environment,
    options: Options,
    scratch: Scratch,
    streams: StreamReader,
    cold_home_turn: Mutex<()>,
    has_warmed_home: AtomicBool,
}

impl CliDriver {
    /// Finds the CLI at `path`, or as `agentuity` on PATH, and asks for its version.
    pub async fn start(
        path: Option<&Path>,
        environment: Environment,
        options: Options,
    ) -> Result<Self, StartError> {
        let program = find(path.unwrap_or(Path::new("agentuity")))?;
        environment.check_urls()?;
        let mut driver = CliDriver {
            program,
            version: Version::new(0, 0, 0),
            capabilities: Capabilities::cli(Version::new(0, 0, 0)),
            streams: StreamReader::new(&environment)?,
            environment,
            options,
            scratch: Scratch::new().map_err(StartError::Scratch)?,
            cold_home_turn: Mutex::new(()),
            has_warmed_home: AtomicBool::new(false),
        };
        driver.version = driver
            .ask_version()
            .await
            .map_err(|cause| StartError::CliBroken {
                path: driver.program.display().to_string(),
                cause: cause
                    .chars()
                    .filter(|c| !c.is_control())
                    .take(MAX_CAUSE_CHARS)
                    .collect(),
            })?;
        driver.capabilities = Capabilities::cli(driver.version.clone());
        // Without a schema, a call that this CLI does not take is still told from a bug by its error.
        if driver.capabilities.is_untested()
            && let Ok(quirks) = schema::differences(&driver).await
        {
            driver.capabilities.quirks.extend(quirks);
        }
        // The CLI may have a login that we cannot see: in the macOS keychain, or from a wrapper.
        if driver.environment.login().is_none() {
            driver.capabilities.hides_login = true;
            let reply = driver.call(&Call::new(Op::Whoami, "", "")).await;
            if reply.trouble == Some(Trouble::Login) {
                return Err(StartError::NoLogin);
            }
        }
        Ok(driver)
    }

    /// The CLI's absolute path.
    pub fn path(&self) -> &Path {
        &self.program
    }

    pub fn version(&self) -> &Version {
        &self.version
    }

    async fn ask_version(&self) -> Result<Version, String> {
        let printed = self.inquire("--version").await?;
        let mut words = printed.split_whitespace();
        let version = words.find_map(|word| word.trim_start_matches('v').parse().ok());
        version.ok_or_else(|| format!("it printed no version: {}", printed.trim()))
    }

    /// What the CLI prints about itself when given one flag.
    async fn inquire(&self, flag: &str) -> Result<String, String> {
        let stage = Stage::new(&self.scratch).map_err(|error| error.to_string())?;
        let process = Process {
            program: &self.program,
            argv: vec![flag.to_owned()],
            vars: self.environment.cli_vars("", ""),
            deadline: INQUIRY_DEADLINE,
            max_output_bytes: MAX_INQUIRY_BYTES,
            max_download_bytes: None,
        };
        let printed = process
            .run(&self.scratch, &stage)
            .await
            .map_err(|error| error.to_string())?;
        match (
            printed.ending,
            printed.stderr.lines().find(|line| !line.trim().is_empty()),
        ) {
            (Ending::Exited(0), _) => Ok(printed.stdout),
            (Ending::Deadline, _) => Err("it did not answer".to_owned()),
            (Ending::TooLarge, _) => Err("it printed too much".to_owned()),
            (_, Some(complaint)) => Err(complaint.to_owned()),
            (Ending::Exited(code), None) => Err(format!("it exited with {code}")),
            (Ending::Signalled(signal), None) => Err(format!("it died of signal {signal}")),
        }
    }

    /// Processes that create the CLI's database at the same time can fail with `database is
    /// locked` after the service has acted. So until it exists, calls that open it take turns.
    async fn cold_home_turn(&self, op: Op) -> Option<MutexGuard<'_, ()>> {
        let is_cold = || {
            !self.has_warmed_home.load(Ordering::Relaxed)
                && !self.environment.config_dir().join("resource.db").exists()
        };
        // The file appears before its tables do, so a turn under way is always waited for.
        let is_turn_under_way = self.cold_home_turn.try_lock().is_err();
        if !opens_database(op) || !(is_turn_under_way || is_cold()) {
            return None;
        }
        let turn = tokio::time::timeout(COLD_HOME_WAIT, self.cold_home_turn.lock()).await;
        turn.ok().filter(|_| is_cold())
    }

    /// CLI 1.x does not wait for its database, and dies if another of its processes is writing to it.
    async fn run_until_unlocked(&self, call: &Call) -> io::Result<Reply> {
        let is_locked_out = |reply: &Reply| {
            reply.trouble == Some(Trouble::Machine) && reply.stderr.contains("database is locked")
        };
        let mut reply = self.run(call).await?;
        for _ in 1..MAX_STARTS {
            if !is_locked_out(&reply) {
                break;
            }
            reply = self.run(call).await?;
            reply.was_started_again = !call.op.spec().only_reads;
        }
        Ok(reply)
    }

    async fn run(&self, call: &Call) -> io::Result<Reply> {
        let stage = Stage::new(&self.scratch)?;
        stage.put(call)?;
        let downloads = call.download() != Download::Nothing;
        let log = SessionLog::new(&self.environment.home());
        let mut vars = caller::variables(call, &self.environment, &stage)?;
        vars.extend(
            log.as_ref()
                .map(|log| (session_log::VARIABLE.into(), log.id().into())),
        );
        let process = Process {
            program: &self.program,
            argv: call.argv(&self.capabilities.quirks),
            vars,
            deadline: call.deadline,
            max_output_bytes: self.options.max_output_bytes,
            max_download_bytes: downloads.then_some(self.options.max_download_bytes),
        };
        let Printed {
            ending,
            stdout,
            stderr,
        } = caller::with_stdin(call, process)
            .run(&self.scratch, &stage)
            .await?;
        let stderr = self.without_installed_paths(&stage.without_own_path(stderr));
        let mut reply = output::read(call, ending, &stage.without_own_path(stdout), &stderr);
        if reply.json.is_some() && ending == Ending::Exited(0) {
            match stage.take(call, self.options.max_download_bytes) {
                Ok(entries) => reply.entries = entries,
                Err(unusable) => unusable.fail(&mut reply),
            }
        }
        let logged = log.map(|log| log.read()).unwrap_or_default();
        reply.retries = logged.retries;
        if logged.lost_output || (logged.lost_input && call.get("stdin").is_some()) {
            reply.trouble = reply.trouble.or(Some(Trouble::CutOff));
        } else if logged.stopped_reading && reply.is_success() && !call.has("as-text") {
            self.complete_output(call, &mut reply).await;
        } else if logged.stopped_reading && call.has("as-text") {
            // Its text names no execution, so the rest cannot be read.
            reply.trouble = Some(Trouble::CutOff);
        }
        Ok(reply)
    }

    /// `exec` gives output half a second after the command's end, and then prints what it has. What
    /// it left out is read here, so that the service is not blamed for the loss.
    async fn complete_output(&self, call: &Call, reply: &mut Reply) {
        let whole = async {
            let lookup = Call::new(Op::ExecutionGet, &call.org, &call.region)
                .with("execution", reply.made(call.op)?.1);
            let execution = self.call(&lookup).await.json?;
            let max_bytes = self.options.max_output_bytes;
            self.streams
                .complete(reply.json.clone()?, &execution, max_bytes, lookup.deadline)
                .await
        };
        match whole.await {
            Some(whole) if whole["output"].as_str().map(str::len) > Some(reply.output().len()) => {
                (reply.json, reply.was_cut_short) = (Some(whole), true);
            }
            Some(_) => {}
            None => reply.trouble = Some(Trouble::CutOff),
        }
    }

    /// A plugin reads stderr, where errors and stack traces name folders of this machine.
    fn without_installed_paths(&self, stderr: &str) -> String {
        let config_dir = self.environment.config_dir();
        let stderr = stderr
            .replace(&*config_dir.to_string_lossy(), "~/.config/agentuity")
            .replace(&*self.program.to_string_lossy(), "agentuity");
        let shorten = |line: &str| {
            let is_frame = line.trim_start().starts_with("at ");
            let start = line.find('/').filter(|_| is_frame)?;
            let kept = line.rfind("/node_modules/").or_else(|| line.rfind('/'))?;
            Some(format!("{}{}", &line[..start], &line[kept + 1..]))
        };
        stderr
            .split_inclusive('\n')
            .map(|line| shorten(line).unwrap_or_else(|| line.to_owned()))
            .collect()
    }
}

#[async_trait]
impl Driver for CliDriver {
    async fn call(&self, call: &Call) -> Reply {
        if let Some(reply) = refusal(call) {
            return reply;
        }
        if let Some(reason) = self.capabilities.objection(call) {
            return unsent(Trouble::Unsupported, reason);
        }
        let turn = self.cold_home_turn(call.op).await;
        let started = Instant::now();
        let mut reply = self.run_until_unlocked(call).await.unwrap_or_else(|error| {
            let cause = match error.kind() {
                io::ErrorKind::ArgumentListTooLong => {
                    "its arguments are longer than this system allows".to_owned()
                }
                _ => error.to_string(),
            };
            unsent(
                Trouble::Machine,
                format!("cannot run `{}`: {cause}", call.op),
            )
        });
        reply.duration = started.elapsed();
        // A success shows that the database exists, even if this CLI keeps it somewhere else. The
        // exception is a create, which opens it only if the sandbox is ready at once.
        if turn.is_some()
            && reply.json.is_some()
            && call.get("profile").is_none()
            && call.op.spec().creates != Some(Resource::Sandbox)
        {
            self.has_warmed_home.store(true, Ordering::Relaxed);
        }
        reply
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
}

fn opens_database(op: Op) -> bool {
    matches!(
        op.spec().route,
        Route::NamedRegion | Route::Sandbox | Route::SandboxInOrg
    ) || op.spec().opens_database
}

/// The result is absolute, since the CLI runs in another folder. Links stay unresolved: a
/// version manager's shim goes by its own name.
pub(super) fn find(name: &Path) -> Result<PathBuf, StartError> {
    let is_program = |path: &&Path| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let is_given = name != Path::new("agentuity");
    let here = || {
        Some(name)
            .filter(|_| is_given)
            .filter(is_program)
            .map(Path::to_owned)
    };
    let found = which::which(name).ok().or_else(here);
    found
        .and_then(|path| path::absolute(path).ok())
        .ok_or_else(|| StartError::CliMissing(name.display().to_string()))
}
