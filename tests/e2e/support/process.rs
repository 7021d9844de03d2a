//! Child processes that cannot hang a test, and checks of how they ended.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::PATIENCE;

/// `Command::output`, with a time-out.
pub trait Finish {
    fn finish_within(&mut self, patience: Duration) -> Ran;

    #[track_caller]
    fn finish(&mut self) -> Ran {
        self.finish_within(PATIENCE)
    }
}

impl Finish for Command {
    #[track_caller]
    fn finish_within(&mut self, patience: Duration) -> Ran {
        Running::piped(self).wait_for(patience)
    }
}

/// Killed if the test ends first.
pub struct Running {
    child: Option<Child>,
    command_line: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let arguments: Vec<_> = command.get_args().collect();
        Running {
            command_line: format!("{:?} {arguments:?}", command.get_program()),
            child: Some(command.stdin(Stdio::null()).spawn().unwrap()),
        }
    }

    /// Starts it with both outputs captured.
    pub fn piped(command: &mut Command) -> Self {
        Running::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().unwrap())
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(self.pid(), signal).unwrap();
        self
    }

    /// The first line of its stdout, which must be piped.
    #[track_caller]
    pub fn first_line(&mut self) -> String {
        let stdout = self.child.as_mut().unwrap().stdout.take().unwrap();
        match in_background(|| BufReader::new(stdout).lines().next()).recv_timeout(PATIENCE) {
            Ok(Some(Ok(line))) => line,
            other => panic!("{} printed no line: {other:?}", self.command_line),
        }
    }

    #[track_caller]
    pub fn wait(self) -> Ran {
        self.wait_for(PATIENCE)
    }

    #[track_caller]
    fn wait_for(mut self, patience: Duration) -> Ran {
        let (pid, child) = (self.pid(), self.child.take().unwrap());
        let ended = in_background(|| Ran::from(child.wait_with_output().unwrap()));
        if let Ok(ran) = ended.recv_timeout(patience) {
            return ran;
        }
        let _ = kill_process(pid, Signal::KILL);
        // The output never arrives if a process that it started keeps the pipes open.
        let killed = ended.recv_timeout(Duration::from_secs(5));
        panic!(
            "{} did not end within {patience:?}\n{}",
            self.command_line,
            killed.map(|ran| ran.stderr).unwrap_or_default()
        );
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()).ok());
    receiver
}

pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stderr, self.stdout);
        self
    }

    /// Checks that stderr has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.stderr
        );
        self
    }

    /// Checks that stdout has this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in:\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
