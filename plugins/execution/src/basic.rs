//! The core checks of `exec`.

use fuzz_host_checks::command;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_sdk::generate::{self, quote};
use fuzz_host_sdk::{Check, Failure, Kind, check, draw};

const WRONG_HOME: Failure = Failure::new(Kind::InconsistentState, "HOME is not the home folder");
const NO_IDENTITY: Failure = Failure::new(
    Kind::InconsistentState,
    "a command has no plausible process id, user or directory",
);

pub const ECHO: Check = Check::new("echo", "Echoed text comes back", |step| {
    let text = draw::list(1..=6, generate::word).join(" ");
    let output = step.sandbox().exec(["echo", &text]).run();
    command::prints(&output, &format!("{text}\n"));
})
.promised_by(CHECKLIST);

pub const EXIT_CODE: Check = Check::new(
    "exit-code",
    "The reply and the CLI carry the exit code",
    |step| {
        let code = generate::exit_code();
        let output = step.sandbox().shell(&format!("exit {code}")).run();
        command::exits(&output, code);
        command::cli_exits(&output, code);
    },
)
.promised_by(CHECKLIST);

pub const CHAIN: Check = Check::new("chain", "A shell reads what it wrote", |step| {
    let folder = quote(&format!("{}/{}", step.folder_path(), generate::name()));
    let text = generate::word();
    let script = format!("mkdir -p {folder} && echo {text} > {folder}/file && cat {folder}/file");
    command::prints(&step.sandbox().shell(&script).run(), &format!("{text}\n"));
})
.promised_by(CHECKLIST);

pub const MANY_LINES: Check = Check::new("many-lines", "Thousands of lines all arrive", |step| {
    let count = draw::integer(2_000..=12_000);
    let expected: String = (1..=count).map(|line| format!("{line}\n")).collect();
    let output = step.sandbox().exec(["seq", &count.to_string()]).run();
    command::prints(&output, &expected);
})
.promised_by(CHECKLIST);

pub const HOME: Check = Check::new("home", "HOME is the home folder", |step| {
    let printed = command::read(step.sandbox(), "echo \"$HOME\"");
    check::equal(WRONG_HOME, command::HOME, printed.trim_end());
})
.promised_by(CHECKLIST);

pub const QUOTING: Check = Check::new("quoting", "Quotes work as in a POSIX shell", |step| {
    let (one, two) = (generate::word(), generate::word());
    let script = format!(r#"v={one}; echo "it's  $v" 'a "{two}" $v' "dollar \$HOME end""#);
    let expected = format!("it's  {one} a \"{two}\" $v dollar $HOME end\n");
    command::prints(&step.sandbox().shell(&script).run(), &expected);
})
.promised_by(CHECKLIST);

pub const WITHIN_TIME_OUT: Check =
    Check::new("within-time-out", "A quick command completes", |step| {
        let text = generate::word();
        let timeout = draw::pick(&["30s", "1m", "45000ms", "1m30s"]);
        let output = step
            .sandbox()
            .exec(["echo", &text])
            .with("timeout", timeout)
            .run();
        command::prints(&output, &format!("{text}\n"));
    })
    .promised_by(CHECKLIST);

pub const IDENTITY: Check = Check::new(
    "identity",
    "A command has an id, a user and a folder",
    |step| {
        let printed = command::read(step.sandbox(), "echo $$; id -un 2>/dev/null || :; pwd");
        let plausible = match printed.lines().collect::<Vec<_>>()[..] {
            [pid, user, folder] => {
                pid.parse::<u32>().is_ok_and(|pid| pid > 0)
                    && !user.is_empty()
                    && folder.starts_with('/')
            }
            _ => false,
        };
        check::that(
            NO_IDENTITY,
            plausible,
            "a number, a user and an absolute path",
            printed,
        );
    },
)
.promised_by(CHECKLIST);

pub const BOTH_STREAMS: Check =
    Check::new("both-streams", "Stdout and stderr both arrive", |step| {
        let (out, err) = (generate::word(), draw::text("ABCDEF", 1..=20));
        let output = step
            .sandbox()
            .shell(&format!("echo {out}; printf {err} >&2"))
            .run();
        command::exits(&output, 0);
        command::streams_are(&output, &format!("{out}\n"), &err);
    })
    .promised_by(CHECKLIST);

pub const BINARY_OUTPUT: Check = Check::new(
    "binary-output",
    "Bytes that are no text break no reply",
    |step| {
        let octal: String = draw::bytes(0..=30)
            .iter()
            .map(|byte| format!("\\{:03o}", byte | 0x80))
            .collect();
        let output = step
            .sandbox()
            .exec(["printf", &format!("<\\377\\000{octal}>\\n")])
            .run();
        command::exits(&output, 0);
        let printed = output.stdout();
        let whole = printed.starts_with('<') && printed.trim_end().ends_with('>');
        check::that(
            command::ALTERED.explained_by(printed.starts_with('<').then_some(command::END_LOST)),
            whole,
            "the text around the bytes arrives",
            printed,
        );
    },
)
.promised_by(CHECKLIST);
