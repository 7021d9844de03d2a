//! `--dependency` and `--port`.

use std::time::Duration;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{fields, jobs, lifecycle};
use fuzz_host_sdk::{
    Check, Failure, Fields, Judgement, Kind, check, draw, generate, incidentally, org, poll,
};

/// Debian's smallest package, which no image is likely to have already.
pub const PACKAGE: &str = "hello";
pub const GREETING: &str = "Hello, world!\n";

/// For a server to start, and for a new host name to reach it.
const PAGE_PATIENCE: Duration = Duration::from_secs(20);

pub const DEPENDENCY: Check = Check::new("dependency", "A new sandbox has its packages", |_| {
    const MISSING: Failure = Failure::new(
        Kind::SilentFailure,
        "a new sandbox does not have its package",
    );
    let failure = || MISSING.judged(Judgement::stdout([GREETING]));
    check::input("`create`", || {
        let sandbox = lifecycle::ready(org::create().with("dependency", PACKAGE));
        check::equal(
            failure(),
            GREETING,
            sandbox.exec([PACKAGE]).only_observes().run().stdout(),
        );
        fields::is(
            sandbox.get().incidental().run().fields(),
            "dependencies",
            [PACKAGE],
        );
        incidentally(|| lifecycle::delete(&sandbox));
    });
    check::input("`run`", || {
        // The service may print the installation first.
        let printed = org::run([PACKAGE])
            .with("dependency", PACKAGE)
            .run()
            .1
            .combined();
        check::that(failure(), printed.contains(GREETING), GREETING, printed);
    });
})
.promised_by("the help of `create` and `run`");

pub const PORT: Check = Check::new("port", "A sandbox's URL leads to its port", |step| {
    const NO_URL: Failure = Failure::new(Kind::SilentFailure, "a sandbox with a port has no URL");
    const NO_PAGE: Failure = Failure::new(
        Kind::Unresponsive,
        "a sandbox's URL does not give the page on its port",
    );
    let (port, page) = (draw::integer(2048..=30_000), generate::word());
    let runtimes = step.runtimes();
    let runtime = runtimes
        .iter()
        .find(|it| it.starts_with("python:"))
        .unwrap_or_else(|| check::skip("no runtime has Python, to serve a page"));
    let create = org::create().with("runtime", runtime).with("port", port);
    let sandbox = lifecycle::ready(create);
    let url = sandbox.get().run().fields().get::<Option<String>>("url");
    check::that(NO_URL, url.is_some(), "a URL", url);

    command::shell(
        &sandbox,
        &format!("mkdir {HOME}/site && printf {page} > {HOME}/site/index.html"),
    );
    let server = incidentally(|| {
        jobs::start(
            &sandbox,
            &format!("cd {HOME}/site && exec python3 -m http.server {port}"),
        )
    });
    let fetch = || sandbox.call("fetch").map(|it| it.fields());
    let is_the_page = |it: &Fields| it.get::<String>("body") == page;
    let has_ended = || sandbox.job(&server.id()).incidental().run().is_finished();
    let got = poll(
        PAGE_PATIENCE,
        || fetch().run(),
        |it| is_the_page(it) || has_ended(),
    );
    if has_ended() {
        check::skip("the runtime's `python3` cannot serve a page");
    } else if got.get::<u64>("status") == 0 {
        check::skip("this machine cannot reach the sandbox's URL");
    }
    check::that(NO_PAGE, is_the_page(&got), format_args!("{page:?}"), &got);

    let busy = sandbox
        .shell(&format!("printf new > {HOME}/site/index.html; sleep 1"))
        .incidental()
        .start();
    fuzz_host_sdk::sleep(Duration::from_millis(400));
    let during = fetch().run();
    busy.wait();
    // A gateway may drop any one request.
    let is_served = matches!(during.get::<u64>("status"), 0 | 200 | 502 | 503);
    check::that(NO_PAGE, is_served, "a page while a command runs", during);
    let is_the_page = |it: &Fields| it.get::<String>("body") == "new";
    let got = poll(PAGE_PATIENCE, || fetch().run(), is_the_page);
    check::that(NO_PAGE, is_the_page(&got), "the page as it is now", &got);

    incidentally(|| lifecycle::delete(&sandbox));
    const STILL_SERVED: Failure = Failure::new(
        Kind::InconsistentState,
        "a deleted sandbox's URL still gives its page",
    );
    let got = poll(PAGE_PATIENCE, || fetch().run(), |it| !is_the_page(it));
    check::that(STILL_SERVED, !is_the_page(&got), "an error", got);
})
.promised_by("the help of `create`");
