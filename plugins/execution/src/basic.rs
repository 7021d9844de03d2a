//! The core checks of `exec`.

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_sdk::generate::{self, quote};
use fuzz_host_sdk::{Failure, Kind, Step, check, draw};

const WRONG_HOME: Failure = Failure::new(Kind::InconsistentState, "HOME is not the home folder");
const NO_IDENTITY: Failure = Failure::new(
    Kind::InconsistentState,
    "a command has no plausible process id, user or directory",
);

pub fn echo(step: &Step) {
    let text = draw::list(1..=6, generate::word).join(" ");
    let output = step.sandbox().exec(["echo", &text]).run();
    command::prints(&output, &format!("{text}\n"));
}

pub fn exit_code(step: &Step) {
    let code = generate::exit_code();
    let output = step.sandbox().shell(&format!("exit {code}")).run();
    command::exits(&output, code);
    command::cli_exits(&output, code);
}

pub fn chain(step: &Step) {
    let folder = quote(&format!("{}/{}", step.folder_path(), generate::name()));
    let text = generate::word();
    let script = format!("mkdir -p {folder} && echo {text} > {folder}/file && cat {folder}/file");
    command::prints(&step.sandbox().shell(&script).run(), &format!("{text}\n"));
}

pub fn many_lines(step: &Step) {
    let count = draw::integer(2_000..=12_000);
    let expected: String = (1..=count).map(|line| format!("{line}\n")).collect();
    let output = step.sandbox().exec(["seq", &count.to_string()]).run();
    command::prints(&output, &expected);
}

pub fn home(step: &Step) {
    let printed = command::read(step.sandbox(), "echo \"$HOME\"");
    check::equal(WRONG_HOME, HOME, printed.trim_end());
}

pub fn quoting(step: &Step) {
    let (one, two) = (generate::word(), generate::word());
    let script = format!(r#"v={one}; echo "it's  $v" 'a "{two}" $v' "dollar \$HOME end""#);
    let expected = format!("it's  {one} a \"{two}\" $v dollar $HOME end\n");
    command::prints(&step.sandbox().shell(&script).run(), &expected);
}

pub fn within_timeout(step: &Step) {
    let text = generate::word();
    let timeout = draw::pick(&["30s", "1m", "45000ms", "1m30s"]);
    let output = step
        .sandbox()
        .exec(["echo", &text])
        .with("timeout", timeout)
        .run();
    command::prints(&output, &format!("{text}\n"));
}

pub fn identity(step: &Step) {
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
}

pub fn both_streams(step: &Step) {
    let (out, err) = (generate::word(), draw::text("ABCDEF", 1..=20));
    let output = step
        .sandbox()
        .shell(&format!("echo {out}; printf {err} >&2"))
        .run();
    command::exits(&output, 0);
    command::streams_are(&output, &format!("{out}\n"), &err);
}

pub fn binary_output(step: &Step) {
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
        command::ALTERED,
        whole,
        "the text around the bytes arrives",
        printed,
    );
}
