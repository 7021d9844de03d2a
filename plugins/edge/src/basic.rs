//! The core checks of extremes and of calls that must fail.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_checks::{SandboxModel, command, errors, listing};
use fuzz_host_sdk::records::{Removal, Runtime};
use fuzz_host_sdk::{Call, Check, Failure, Kind, advice, check, draw, generate, org};

const NO_NETWORK: Failure = Failure::new(
    Kind::Unresponsive,
    "a sandbox with network cannot fetch a URL",
);

pub const BACK_TO_BACK: Check = Check::new(
    "back-to-back",
    "Each command gives its own output",
    |step| {
        for index in 0..draw::size(5..=8) {
            let text = format!("{index}-{}", generate::word());
            command::prints(
                &step.sandbox().exec(["echo", &text]).run(),
                &format!("{text}\n"),
            );
        }
    },
)
.promised_by(CHECKLIST);

pub const LARGE_FILE: Check = Check::new("large-file", "A megabyte is written whole", |step| {
    let size = (1 << 20) + generate::size(1 << 16);
    let mut model = SandboxModel::new(step);
    model.upload("large", &generate::content_of(size));
    model.check();
    model.check_listing("");
    model.remove("large");
})
.promised_by(CHECKLIST);

pub const DEEP_PATH: Check = Check::new("deep-path", "A file far down keeps its bytes", |step| {
    let path = generate::path(11..=16);
    let mut model = SandboxModel::new(step);
    model.upload(&path, &generate::content(1_000));
    model.check_download(&path);
})
.promised_by(CHECKLIST);

pub const LIST_MISSING: Check = Check::new(
    "list-missing",
    "A missing path gives a clear error",
    |step| {
        let name = generate::word();
        errors::refuses(
            step.sandbox().list(&step.path(&name)),
            "a missing path",
            &name,
        );
    },
)
.promised_by(CHECKLIST);

pub const REMOVE_MISSING: Check =
    Check::new("remove-missing", "Removing nothing says so", |step| {
        let name = generate::word();
        finds_nothing(step.sandbox().remove_file(&step.path(&name)), &name);
    })
    .promised_by(CHECKLIST);

/// Removing a missing path is an error, or says that it found nothing. If the service omits
/// `found`, CLI 2 fills in `true`, which looks the same as a false claim and is reported too.
pub fn finds_nothing(call: Call<Removal>, name: &str) {
    let label = format!("`{}` says that it found a missing path", call.name());
    if let Some(removal) = errors::may_refuse(call, name) {
        advice::bare_success(&removal);
        let failure = Failure::composed(Kind::SilentFailure, label);
        check::that(
            failure,
            removal.found() != Some(true),
            "an error, or found: false",
            removal,
        );
    }
}

pub const FULL_FOLDER: Check = Check::new(
    "full-folder",
    "A full folder is refused, and stays",
    |step| {
        let folder = generate::word();
        let mut model = SandboxModel::new(step);
        model.upload(
            &format!("{folder}/{}", generate::name()),
            &generate::content(1_000),
        );
        errors::refuses(
            step.sandbox().remove_folder(&model.path(&folder)),
            "a full folder",
            &folder,
        );
        model.after_refusal();
        model.check();
    },
)
.promised_by(CHECKLIST);

pub const FETCH: Check = Check::new("fetch", "A sandbox reaches the internet", |step| {
    let Some(url) = step.fetch_url().filter(|_| !step.is_local()) else {
        check::skip("there is no URL that the sandbox could be expected to reach");
    };
    let script = "command -v curl >/dev/null || { echo none; exit; }; \
        curl -sL --retry 2 --max-time 15 -o /dev/null -w '%{http_code}\\n' -- \"$1\"";
    let status = step
        .sandbox()
        .shell(script)
        .with("argv", url)
        .with("timeout", "1m")
        .run()
        .stdout();
    if status.trim() == "none" {
        check::skip("the runtime has no curl");
    }
    // Any HTTP status shows that the network works. curl prints `000` when it got no reply.
    if status
        .trim()
        .parse::<u16>()
        .is_ok_and(|status| ![0, 200].contains(&status))
    {
        check::skip(format_args!(
            "the URL answers the sandbox with {}",
            status.trim()
        ));
    }
    check::equal(NO_NETWORK, "200", status.trim());
})
.promised_by(CHECKLIST);

pub const RUNTIME_PAGES: Check = Check::new("runtime-pages", "`runtime list` pages", |_| {
    listing::pages(draw::size(1..=2), org::runtimes, Runtime::id);
});

pub const BINARY_FILE: Check = Check::new(
    "binary-file",
    "A binary file is listed with its size",
    |step| {
        let mut model = SandboxModel::new(step);
        model.change([Change::file(&generate::name(), generate::dense_content())]);
        model.check_listing("");
    },
)
.promised_by(CHECKLIST);
