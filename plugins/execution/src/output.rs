//! What a command prints, in many shapes and sizes.

use fuzz_host_checks::command::{self, UNCUT_BYTES};
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Check, Step, check, draw};

use crate::run_log::RunLog;

const WHOLE: &str = "the reply's schema, whose `outputTruncated` flags any loss";

/// Output that trimming, line splitting or a terminal would change: its kind, a `printf` format,
/// and what that prints.
const FRAGILE: [(&str, &str, &str); 5] = [
    (
        "blank lines",
        r"\n  a \n\n\n\tb\n \n\n",
        "\n  a \n\n\n\tb\n \n\n",
    ),
    ("carriage returns", r"a\r\nb\rc\n", "a\r\nb\rc\n"),
    (
        "colour codes",
        r"\033[31mred\033[0m\n",
        "\u{1b}[31mred\u{1b}[0m\n",
    ),
    ("NUL and DEL", r"a\000\177b\n", "a\0\u{7f}b\n"),
    (
        "markup and repeats",
        r#"<&>"\\n%%s\nsame\nsame\n"#,
        "<&>\"\\n%s\nsame\nsame\n",
    ),
];

pub const SHORT_OUTPUT: Check = Check::new("short-output", "Short output arrives whole", |step| {
    for (kind, text) in [("nothing", ""), ("no final line feed", "one\ntwo")] {
        check::input(kind, || {
            command::prints(&step.sandbox().exec(["printf", "%s", text]).run(), text)
        });
    }
})
.promised_by(WHOLE);

pub const EXACT_OUTPUT: Check = Check::new("exact-output", "Stdout is exact to the byte", |step| {
    let kinds = FRAGILE.map(|(kind, format, text)| (kind, (format, text)));
    fuzz_host_checks::inputs::together_or_apart(&kinds, |parts| {
        let (format, text): (String, String) = parts.iter().copied().unzip();
        let output = step
            .sandbox()
            .shell(&format!(r"printf 'start\n{format}'"))
            .run();
        command::prints(&output, &format!("start\n{text}"));
    });
});

pub const EXACT_STDERR: Check = Check::new("exact-stderr", "Stderr is exact to the byte", |step| {
    let (format, text): (String, String) = FRAGILE
        .map(|(_, format, text)| (format, text))
        .into_iter()
        .unzip();
    let script = |redirect| format!("printf '{format}' {redirect}");
    // A bug that alters any output gets its usual label first.
    command::prints(&step.sandbox().shell(&script("")).run(), &text);
    let output = step.sandbox().shell(&script(">&2")).run();
    command::exits(&output, 0);
    command::streams_are(&output, "", &text);
});

pub const UNICODE: Check = Check::new("unicode", "Multi-byte text arrives intact", |step| {
    let long = Printout::new(
        draw::size(20_000..=140_000),
        "é日本語😀😀日本語😀😀\n",
        "\n",
    );
    for (kind, printout) in [
        ("short text", Printout::new(0, "", "é日本語😀\n")),
        ("long text", long),
    ] {
        check::input(kind, || {
            command::prints_unicode(
                step,
                &step.sandbox().shell(printout.script()).run(),
                printout.text(),
            );
        });
    }
});

pub const TRICKLE: Check = Check::new("trickle", "Output that comes slowly arrives", |step| {
    let script =
        r"printf a; sleep 0.15; printf b; printf X >&2; sleep 0.15; printf 'c\nd\n'; printf Y >&2";
    let output = step.sandbox().shell(script).run();
    command::exits(&output, 0);
    command::streams_are(&output, "abc\nd\n", "XY");
})
.promised_by(WHOLE);

pub const LONG_OUTPUT: Check =
    Check::new("long-output", "Long output is whole, or flagged", |step| {
        let lines = " is one of very many lines, each of which must arrive\n";
        let print = |kind, size: fn() -> usize, separator| {
            check::input(kind, || {
                print(step, &Printout::new(size(), separator, "\n"))
            });
        };
        print("5,000 lines", || UNCUT_BYTES, "\n");
        print(
            "a size beside a boundary",
            || generate::size_near(draw::pick(&[1_024, 4_096, 8_192])),
            lines,
        );
        print(
            "a whole number of blocks",
            || draw::part(|| 65_536).unwrap_or(4_096),
            lines,
        );
        print(
            "one long line",
            || draw::size(66_000..=140_000),
            " on one line ",
        );
        print(
            "a megabyte",
            || draw::part(|| 1 << 20).unwrap_or(0) + draw::size(1_000..=50_000),
            lines,
        );
    })
    .promised_by(WHOLE);

pub const LONG_THEN_FAILS: Check =
    Check::new("long-then-fails", "A failure loses no output", |step| {
        let printout = Printout::new(draw::size(66_000..=140_000), " of the lines\n", "\n");
        let output = step
            .sandbox()
            .shell(&format!("{}; exit 3", printout.script()))
            .run();
        command::exits(&output, 3);
        command::stdout_is(&output, printout.text());
    })
    .promised_by(WHOLE);

/// Overfills the stderr pipe first, so that a service that reads only stdout gets stuck.
pub const FULL_STDERR: Check = Check::new("full-stderr", "Much stderr blocks nothing", |step| {
    let (size, text) = (draw::size(66_000..=90_000), generate::word());
    let script = format!("head -c {size} /dev/zero | tr '\\0' E >&2; echo {text}");
    let output = step.sandbox().shell(&script).run();
    command::exits(&output, 0);
    command::streams_are(&output, &format!("{text}\n"), &"E".repeat(size));
})
.promised_by(CHECKLIST);

pub const DRAWN_OUTPUT: Check = Check::new("drawn-output", "Any output is exact", |step| {
    let mut run_log = RunLog::new(step);
    draw::list(1..=20, || {
        let printout = generate::printout(1 << 18);
        command::prints(&run_log.run(printout.script()), printout.text());
    });
    run_log.check();
});

fn print(step: &Step, printout: &Printout) {
    command::prints(
        &step.sandbox().shell(printout.script()).run(),
        printout.text(),
    );
}
