//! What goes into a command and what comes back: arguments, output and exit codes.

use fuzz_host_checks::command::{self, UNCUT_BYTES};
use fuzz_host_checks::{errors, executions, listing};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Fault, Kind, Step, check, draw};

use crate::journal::Journal;

const FALSE_SUCCESS: Fault = Fault::new(
    Kind::WrongExitCode,
    "a command that cannot start is reported as a success",
);
const SIGNAL_IGNORED: Fault = Fault::new(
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
    let mut journal = Journal::new(step);
    draw::part(|| arguments(step));
    draw::part(|| short_output(step, &mut journal));
    draw::part(|| long_output(step, &mut journal));
    draw::part(|| {
        let codes = [
            draw::integer(2..=125) as u8,
            draw::integer(128..=254) as u8,
            // What a shell gives of itself, and what `timeout`, Docker and a kill do.
            draw::pick(&[126, 127, 255]),
            draw::pick(&[124, 125, 137, 143]),
            generate::exit_code(),
        ];
        exit_codes(step, &mut journal, &codes);
    });
    draw::part(|| cannot_finish(step));
    journal.check();
}

pub fn drawn_arguments(step: &Step) {
    draw::list(1..=8, || echo(step, &generate::argv(1..=6)));
}

pub fn drawn_output(step: &Step) {
    let mut journal = Journal::new(step);
    draw::list(1..=20, || print(&mut journal, &generate::printout(1 << 18)));
    journal.check();
}

pub fn drawn_exit_codes(step: &Step) {
    let mut journal = Journal::new(step);
    exit_codes(step, &mut journal, &draw::list(1..=20, generate::exit_code));
    journal.check();
}

fn echo(step: &Step, arguments: &[String]) {
    command::arguments_are(
        &step.sandbox().exec(command::echoing(arguments)).run(),
        arguments,
    );
}

fn print(journal: &mut Journal, printout: &Printout) {
    command::prints(&journal.run(printout.script()), printout.text());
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

fn short_output(step: &Step, journal: &mut Journal) {
    for (format, text) in FRAGILE {
        draw::part(|| command::prints(&journal.run(&format!("printf '{format}'")), text));
    }
    draw::part(|| {
        let (formats, texts): (String, String) = FRAGILE.into_iter().unzip();
        let output = journal.run(&format!("printf '{formats}' >&2"));
        command::exits(&output, 0);
        command::streams_are(&output, "", &texts);
    });
    draw::part(|| command::prints_unicode(step, &journal.run("echo é日本語😀"), "é日本語😀\n"));
    draw::part(|| {
        let trickle = "printf a; sleep 0.15; printf b; printf X >&2; sleep 0.15; printf 'c\\nd\\n'; printf Y >&2";
        let output = journal.run(trickle);
        command::exits(&output, 0);
        command::streams_are(&output, "abc\nd\n", "XY");
    });
}

fn long_output(step: &Step, journal: &mut Journal) {
    draw::part(|| print(journal, &Printout::new(UNCUT_BYTES, "\n", "\n")));
    for boundaries in [[1_024, 4_096, 8_192], [16_384, 32_768, 65_536]] {
        draw::part(|| {
            print(
                journal,
                &generate::printout_of(generate::size_near(draw::pick(&boundaries))),
            )
        });
    }
    draw::part(|| {
        print(
            journal,
            &Printout::new(draw::size(66_000..=140_000), " on one line ", "\n"),
        )
    });
    draw::part(|| {
        let size = draw::weighted(&[(1, 1 << 18), (3, 1 << 20)]) + draw::size(1_000..=50_000);
        print(
            journal,
            &Printout::new(
                size,
                " is one of very many lines, each of which must arrive\n",
                "end\n",
            ),
        );
    });
    draw::part(|| {
        let printout = Printout::new(
            draw::size(20_000..=140_000),
            "é日本語😀😀日本語😀😀\n",
            "\n",
        );
        command::prints_unicode(step, &journal.run(printout.script()), printout.text());
    });
    draw::part(|| {
        let (printout, code) = (
            generate::printout_of(draw::size(66_000..=140_000)),
            generate::exit_code(),
        );
        let output = journal.run(&format!("{}; exit {code}", printout.script()));
        command::exits(&output, code);
        command::stdout_is(&output, printout.text());
    });
    draw::part(|| {
        // More than a pipe holds, and first, so a service that reads stdout alone gets stuck.
        let (size, text) = (draw::size(66_000..=90_000), generate::word());
        let output = journal.run(&format!(
            "head -c {size} /dev/zero | tr '\\0' E >&2; echo {text}"
        ));
        command::exits(&output, 0);
        command::streams_are(&output, &format!("{text}\n"), &"E".repeat(size));
    });
}

/// Each code is in the reply, the CLI's status and the records, and the output is kept with it.
fn exit_codes(step: &Step, journal: &mut Journal, codes: &[u8]) {
    let run = |&code: &u8| {
        draw::part(|| {
            let output = journal.run(&format!("echo out; printf ERR >&2; exit {code}"));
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

/// Which code these get is the service's choice, but it is not success.
fn cannot_finish(step: &Step) {
    let failed = |output: &Output| match output.exit_code() {
        Some(code) => code != 0,
        None => output.is_finished() && output.status().as_deref() != Some("completed"),
    };
    for program in [&format!("no-such-{}", generate::word()), "/etc/passwd"] {
        draw::part(|| {
            let output = errors::may_refuse(step.sandbox().exec([program]), "");
            check::that(
                FALSE_SUCCESS,
                output.as_ref().is_none_or(failed),
                "an error or a non-zero code",
                output,
            );
        });
    }
    draw::part(|| {
        let output = step
            .sandbox()
            .shell(&format!(
                "kill -{} $$; echo immune",
                draw::pick(&["KILL", "TERM"])
            ))
            .run();
        // The first process of a container ignores its own signals.
        let immune = output.stdout().contains("immune");
        check::that(
            SIGNAL_IGNORED,
            immune || failed(&output),
            "a failure or a non-zero code",
            output,
        );
    });
    executions::listed(step.sandbox(), &[]);
}
