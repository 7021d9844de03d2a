//! What goes into a command and what comes back: arguments, output and exit codes.

use fuzz_host_checks::command::{self, UNCUT_BYTES};
use fuzz_host_checks::{errors, executions, listing};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Failure, Kind, Step, check, draw};

use crate::run_log::RunLog;

const FALSE_SUCCESS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command that cannot start is reported as a success",
);
const SIGNAL_IGNORED: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command that a signal kills is reported as a success",
);

/// Short output that trimming, line splitting or a terminal would change: a `printf` format, and
/// what it prints.
const FRAGILE: [(&str, &str); 4] = [
    ("", ""),
    (r"one\ntwo", "one\ntwo"),
    (
        r"\n  a \r\n\n\n\tb\rc\n \n\n",
        "\n  a \r\n\n\n\tb\rc\n \n\n",
    ),
    (
        r#"\033[31m<&>"\\n%%s\000\177\033[0m\nsame\nsame\n"#,
        "\u{1b}[31m<&>\"\\n%s\0\u{7f}\u{1b}[0m\nsame\nsame\n",
    ),
];

pub fn all(step: &Step) {
    let mut run_log = RunLog::new(step);
    draw::part(|| arguments(step));
    draw::part(|| short_output(step, &mut run_log));
    draw::part(|| long_output(step, &mut run_log));
    draw::part(|| {
        let codes = [
            draw::integer(2..=125) as u8,
            draw::integer(128..=254) as u8,
            // Codes with a meaning to a shell, then to `timeout` or Docker, or after a signal.
            draw::pick(&[126, 127, 255]),
            draw::pick(&[124, 125, 137, 143]),
            generate::exit_code(),
        ];
        exit_codes(step, &mut run_log, &codes);
    });
    draw::part(|| cannot_finish(step));
    run_log.check();
}

pub fn drawn_arguments(step: &Step) {
    draw::list(1..=8, || echo(step, &generate::argv(1..=6)));
}

pub fn drawn_output(step: &Step) {
    let mut run_log = RunLog::new(step);
    draw::list(1..=20, || print(&mut run_log, &generate::printout(1 << 18)));
    run_log.check();
}

pub fn drawn_exit_codes(step: &Step) {
    let mut run_log = RunLog::new(step);
    exit_codes(step, &mut run_log, &draw::list(1..=20, generate::exit_code));
    run_log.check();
}

fn echo(step: &Step, arguments: &[String]) {
    let output = step.sandbox().exec(command::echoing(arguments)).run();
    command::arguments_are(&output, arguments);
}

fn print(run_log: &mut RunLog, printout: &Printout) {
    command::prints(&run_log.run(printout.script()), printout.text());
}

fn arguments(step: &Step) {
    draw::part(|| echo(step, &generate::dense_argv()));
    draw::part(|| {
        let length = generate::size_near(draw::weighted(&[(1, 256), (1, 4_096), (8, 65_536)]));
        let mut arguments = vec![Printout::new(length, " ", "").text().to_owned()];
        arguments
            .extend((0..draw::weighted(&[(1, 0), (4, 300)])).map(|number: u32| number.to_string()));
        command::takes_long_arguments(step.sandbox(), &arguments);
    });
}

fn short_output(step: &Step, run_log: &mut RunLog) {
    for (format, text) in FRAGILE {
        draw::part(|| command::prints(&run_log.run(&format!("printf '{format}'")), text));
    }
    draw::part(|| {
        let (formats, texts): (String, String) = FRAGILE.into_iter().unzip();
        let output = run_log.run(&format!("printf '{formats}' >&2"));
        command::exits(&output, 0);
        command::streams_are(&output, "", &texts);
    });
    draw::part(|| command::prints_unicode(step, &run_log.run("echo é日本語😀"), "é日本語😀\n"));
    draw::part(|| {
        let trickle = "printf a; sleep 0.15; printf b; printf X >&2; sleep 0.15; printf 'c\\nd\\n'; printf Y >&2";
        let output = run_log.run(trickle);
        command::exits(&output, 0);
        command::streams_are(&output, "abc\nd\n", "XY");
    });
}

fn long_output(step: &Step, run_log: &mut RunLog) {
    draw::part(|| print(run_log, &Printout::new(UNCUT_BYTES, "\n", "\n")));
    for boundaries in [[1_024, 4_096, 8_192], [16_384, 32_768, 65_536]] {
        draw::part(|| {
            let size = generate::size_near(draw::pick(&boundaries));
            print(run_log, &generate::printout_of(size))
        });
    }
    draw::part(|| {
        let size = draw::size(66_000..=140_000);
        print(run_log, &Printout::new(size, " on one line ", "\n"))
    });
    draw::part(|| {
        let size = draw::weighted(&[(1, 1 << 18), (3, 1 << 20)]) + draw::size(1_000..=50_000);
        let separator = " is one of very many lines, each of which must arrive\n";
        print(run_log, &Printout::new(size, separator, "end\n"));
    });
    draw::part(|| {
        let printout = Printout::new(
            draw::size(20_000..=140_000),
            "é日本語😀😀日本語😀😀\n",
            "\n",
        );
        command::prints_unicode(step, &run_log.run(printout.script()), printout.text());
    });
    draw::part(|| {
        let printout = generate::printout_of(draw::size(66_000..=140_000));
        let code = generate::exit_code();
        let output = run_log.run(&format!("{}; exit {code}", printout.script()));
        command::exits(&output, code);
        command::stdout_is(&output, printout.text());
    });
    draw::part(|| {
        // Overfill the stderr pipe first, so that a service that reads only stdout gets stuck.
        let (size, text) = (draw::size(66_000..=90_000), generate::word());
        let output = run_log.run(&format!(
            "head -c {size} /dev/zero | tr '\\0' E >&2; echo {text}"
        ));
        command::exits(&output, 0);
        command::streams_are(&output, &format!("{text}\n"), &"E".repeat(size));
    });
}

/// Each code is in the reply, the CLI's status and the records, and the output is kept with it.
fn exit_codes(step: &Step, run_log: &mut RunLog, codes: &[u8]) {
    let run = |&code: &u8| {
        draw::part(|| {
            let output = run_log.run(&format!("echo out; printf ERR >&2; exit {code}"));
            command::exits_everywhere(step, &output, code);
            command::streams_are(&output, "out\n", "ERR");
            output
        })
    };
    let outputs: Vec<Output> = codes.iter().filter_map(run).collect();
    if let (Some(first), Some(last)) = (outputs.first(), outputs.last()) {
        executions::recorded(first);
        executions::recorded(last);
        executions::listed(step.sandbox(), &outputs);
        listing::limited(step.sandbox().executions(), outputs.len().min(2));
    }
}

/// A command that cannot start, or is killed, must fail. The service may choose the exit code.
fn cannot_finish(step: &Step) {
    for program in [&format!("no-such-{}", generate::word()), "/etc/passwd"] {
        draw::part(|| {
            let output = errors::may_refuse(step.sandbox().exec([program]), "");
            let failed = output.as_ref().is_none_or(Output::has_failed);
            check::that(FALSE_SUCCESS, failed, "an error or a non-zero code", output);
        });
    }
    draw::part(|| {
        let signal = draw::pick(&["KILL", "TERM"]);
        let script = format!("kill -{signal} $$; echo immune");
        let output = step.sandbox().shell(&script).run();
        // A shell that is a container's first process survives signals that it sends to itself.
        let holds = output.stdout().contains("immune") || output.has_failed();
        check::that(
            SIGNAL_IGNORED,
            holds,
            "a failure or a non-zero code",
            output,
        );
    });
    executions::listed(step.sandbox(), &[]);
}
