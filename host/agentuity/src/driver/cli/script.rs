//! Runs a shell script that calls `agentuity`, as a reader of a task would.

use std::io;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use super::process::Process;
use super::scratch::Scratch;
use super::staging::Stage;
use crate::command::Ending;
use crate::driver::{Environment, Options};

pub struct ScriptRunner {
    cli: PathBuf,
    shell: PathBuf,
    environment: Environment,
}

impl ScriptRunner {
    /// `None` if this machine lacks the CLI, bash or jq.
    pub fn find(cli: Option<&std::path::Path>, environment: Environment) -> Option<Self> {
        which::which("jq").ok()?;
        let cli = super::find(cli.unwrap_or("agentuity".as_ref())).ok()?;
        Some(ScriptRunner {
            cli,
            shell: which::which("bash").ok()?,
            environment,
        })
    }

    /// Its exit status, or `None` if it did not end in time.
    pub async fn run(
        &self,
        script: &str,
        [org, region]: [&str; 2],
        deadline: Duration,
    ) -> io::Result<Option<i32>> {
        let scratch = Scratch::new()?;
        let (stage, tools) = (Stage::new(&scratch)?, scratch.path().join("bin"));
        std::fs::create_dir(&tools)?;
        symlink(&self.cli, tools.join("agentuity"))?;
        let mut vars = self.environment.cli_vars(org, region);
        let inherited = vars
            .remove(std::ffi::OsStr::new("PATH"))
            .unwrap_or_default();
        let path =
            std::env::join_paths([tools].into_iter().chain(std::env::split_paths(&inherited)));
        vars.insert("PATH".into(), path.map_err(io::Error::other)?);
        let process = Process {
            program: &self.shell,
            argv: vec!["-c".to_owned(), script.to_owned()],
            vars,
            deadline,
            max_output_bytes: Options::default().max_output_bytes,
            max_download_bytes: None,
        };
        Ok(match process.run(&scratch, &stage).await?.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        })
    }
}
