//! The standard input of `run`: with data, closed, and left open.

use std::time::Duration;

use fuzz_host_checks::command;
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Check, Failure, Judgement, Kind, check, org};

const CHANGED: Failure = Failure::new(Kind::CorruptData, "the input of `run` is lost or changed");

/// On top of twice the time of a plain `run`, so that a slow moment does not pass for a wait.
const MARGIN: Duration = Duration::from_secs(5);

/// The longest that the host holds input back.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub const DATA: Check = Check::new("data", "A command reads the input of `run`", |_| {
    let kinds = [
        ("a word", generate::word()),
        (
            "many lines",
            Printout::new(20_000, "a line\n", "").text().to_owned(),
        ),
    ];
    for (kind, text) in kinds {
        check::input(kind, || {
            let (_, output) = org::run(["sh", "-c", "sha256sum | head -c 64; echo"])
                .with("stdin", &text)
                .run();
            command::exits(&output, 0);
            let right = format!("{}\n", command::sha256(text.as_bytes()));
            check::equal(
                CHANGED.judged(Judgement::stdout([right.as_str()])),
                right,
                output.combined(),
            );
        });
    }
})
.promised_by("the SDK's schema of `run`");

pub const CLOSED: Check = Check::new("closed", "A command finds the end of closed input", |_| {
    let (_, output) = org::run(["sh", "-c", "cat; echo end"])
        .with("stdin", "")
        .with("timeout", "20s")
        .run();
    command::exits(&output, 0);
    check::equal(
        CHANGED.judged(Judgement::stdout(["end\n"])),
        "end\n",
        output.combined(),
    );
});

pub const OPEN: Check = Check::new(
    "open",
    "`run` ends with a command that reads no input",
    |_| {
        const WAITS: Failure = Failure::new(
            Kind::Unresponsive,
            "`run` does not end while its stdin is open",
        );
        let run = || org::run(["echo", "done"]).map(|(_, output)| output);
        let silence = run().run().duration() * 2 + MARGIN;
        if silence > LONGEST_SILENCE {
            check::skip("`run` is too slow to tell whether it waits");
        }
        let open = || run().with("stdin-after", format!("{}s", silence.as_secs()));
        let has_waited = || open().run().duration().as_secs() >= silence.as_secs();
        // One slow `run` could be a retry or a restart.
        check::that(
            WAITS,
            !(has_waited() && has_waited()),
            "it ends with its command",
            "it ended when its stdin was closed",
        );
    },
)
.promised_by("agentuity/sdk#1534");
