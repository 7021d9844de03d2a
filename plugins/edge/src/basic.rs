//! The core checks of extremes and of calls that must fail.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::{Mirror, command, errors};
use fuzz_host_sdk::records::Removal;
use fuzz_host_sdk::{Call, Entry, Fault, Kind, Step, advice, check, draw, generate};

const NO_NETWORK: Fault = Fault::new(
    Kind::Unresponsive,
    "a sandbox with network cannot fetch a URL",
);

pub fn back_to_back(step: &Step) {
    for index in 0..draw::size(5..=8) {
        let text = format!("{index}-{}", generate::word());
        command::prints(
            &step.sandbox().exec(["echo", &text]).run(),
            &format!("{text}\n"),
        );
    }
}

pub fn large_file(step: &Step) {
    let size = (1 << 20) + generate::size(1 << 16);
    let mut mirror = Mirror::new(step);
    mirror.upload("large", &generate::content_of(size));
    mirror.check();
    mirror.check_listing("");
    mirror.remove("large");
}

pub fn deep_path(step: &Step) {
    let path = generate::path(11..=16);
    let mut mirror = Mirror::new(step);
    mirror.upload(&path, &generate::content(1_000));
    mirror.check_download(&path);
}

pub fn list_missing(step: &Step) {
    let name = generate::word();
    errors::refuses(
        step.sandbox().list(&step.path(&name)),
        "a missing path",
        &name,
    );
}

pub fn remove_missing(step: &Step) {
    let name = generate::word();
    finds_nothing(step.sandbox().remove_file(&step.path(&name)), &name);
}

/// The removal of something missing is an error, or says that it found nothing. Where the service
/// does not say, CLI 2 fills in `found: true`, so that cannot be told from a false claim.
pub fn finds_nothing(call: Call<Removal>, name: &str) {
    let label = format!("`{}` says that it found a missing path", call.name());
    if let Some(removal) = errors::may_refuse(call, name) {
        advice::bare_success(&removal);
        let fault = Fault::composed(Kind::SilentFailure, label);
        check::that(
            fault,
            removal.found() != Some(true),
            "an error, or found: false",
            removal,
        );
    }
}

pub fn remove_full_folder(step: &Step) {
    let folder = generate::word();
    let mut mirror = Mirror::new(step);
    mirror.upload(
        &format!("{folder}/{}", generate::name()),
        &generate::content(1_000),
    );
    errors::refuses(
        step.sandbox().remove_folder(&mirror.path(&folder)),
        "a full folder",
        &folder,
    );
    mirror.after_refusal();
    mirror.check();
}

pub fn fetch(step: &Step) {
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
    // Any status shows that the network works. `000` is curl's word for none.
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
}

pub fn binary_file(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.change([Change::Put(
        generate::name(),
        Entry::file(generate::dense_content()),
    )]);
    mirror.check_listing("");
}
