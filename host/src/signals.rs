//! The first signal starts teardown. The second leaves at once, and says what remains.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use engine::exit::{Exit, Signal};
use engine::journal::Journal;
use futures::future::OptionFuture;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::terminal;

pub struct Signals {
    pub cancel: CancellationToken,
    first: Arc<OnceLock<Signal>>,
}

impl Signals {
    pub fn watch(journal: Arc<Journal>) -> Result<Self> {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let mut hangup = (!is_under_nohup())
            .then(|| listen(SignalKind::hangup()))
            .transpose()?;
        let signals = Signals {
            cancel: CancellationToken::new(),
            first: Arc::default(),
        };
        let (cancel, first) = (signals.cancel.clone(), signals.first.clone());
        tokio::spawn(async move {
            loop {
                let received = tokio::select! {
                    _ = interrupt.recv() => Signal::Interrupt,
                    _ = terminate.recv() => Signal::Terminate,
                    Some(_) = OptionFuture::from(hangup.as_mut().map(|it| it.recv())) => Signal::Hangup,
                };
                if first.set(received).is_ok() {
                    terminal::say(&format!(
                        "{received}: cleaning up. Press Ctrl-C again to leave at once."
                    ));
                    // Teardown may hang, and whoever sent the signal may soon kill this process.
                    for item in journal.remaining() {
                        terminal::warn(&format!(
                            "{item} is still alive; if this is killed, `fuzz-host cleanup` deletes it"
                        ));
                    }
                    cancel.cancel();
                } else if asks_to_leave(first.get().copied(), received) {
                    leave(&journal, received);
                }
            }
        });
        Ok(signals)
    }

    pub fn received(&self) -> Option<Signal> {
        self.first.get().copied()
    }
}

/// Whether a second signal asks to leave at once. A closing terminal sends SIGHUP more than once,
/// and `timeout` sends SIGTERM to the process and again to its group.
fn asks_to_leave(first: Option<Signal>, next: Signal) -> bool {
    match next {
        Signal::Interrupt => true,
        Signal::Terminate => first != Some(Signal::Terminate),
        Signal::Hangup => false,
    }
}

/// Whether SIGHUP was ignored from the start. Listening for it would undo that.
#[allow(unsafe_code)]
fn is_under_nohup() -> bool {
    // SAFETY: All zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}

fn leave(journal: &Journal, received: Signal) -> ! {
    let remaining = journal.remaining();
    for item in &remaining {
        terminal::error(&format!(
            "{item} may still exist; `fuzz-host cleanup` deletes it"
        ));
    }
    let exit = if remaining.is_empty() {
        Exit::Interrupted(received)
    } else {
        Exit::Leftovers
    };
    std::process::exit(exit.code().into())
}
