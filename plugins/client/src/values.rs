//! Values that the CLI changes, drops or refuses on their way through it.

use fuzz_host_checks::{command, errors};
use fuzz_host_sdk::{Check, Failure, Kind, check, draw, generate, org};

const SPLIT: Failure = Failure::new(
    Kind::CorruptData,
    "a character that is printed in two pieces is damaged",
);
const DROPPED: Failure = Failure::new(
    Kind::SilentFailure,
    "`env` drops a variable named `__proto__` without a word",
);
const OWN_RULE: Failure = Failure::new(
    Kind::VagueError,
    "`snapshot create` refuses a tag that the rule in its message allows",
);
const MIXED_FORMATS: Failure = Failure::new(
    Kind::MalformedReply,
    "`job logs --json` prints neither one JSON document nor one to a line",
);

pub const SPLIT_CHARACTER: Check =
    Check::new("split-character", "A split character is joined", |step| {
        let character = draw::pick(&["é", "日", "😀"]);
        let octal: Vec<_> = character
            .bytes()
            .map(|byte| format!("\\{byte:03o}"))
            .collect();
        let (head, tail) = octal.split_at(draw::size(1..=octal.len() - 1));

        let script = format!(
            "printf '{}'; sleep 1; printf '{}'",
            head.concat(),
            tail.concat()
        );
        let output = step.sandbox().shell(&script).run();
        command::exits(&output, 0);
        let failure = SPLIT.explained_by(output.stdout().is_empty().then_some(command::END_LOST));
        check::equal(failure, character, output.stdout());
    });

pub const PROTOTYPE: Check = Check::new("prototype", "No variable is dropped in silence", |step| {
    let (sandbox, value) = (step.sandbox(), generate::word());
    let variables = [("__proto__", &value), (&step.name("BESIDE"), &value)];

    if errors::may_refuse(sandbox.set_env(variables), "").is_some() {
        let printed = command::print_variable(sandbox, "__proto__").run().stdout();
        check::equal(DROPPED, value + "\n", printed);
    }
})
.promised_by("the help of `env`");

/// The CLI must not refuse a tag that its own stated rule allows. The service still may.
pub const UNDERSCORE: Check = Check::new(
    "underscore",
    "A tag that the rule allows is taken",
    |step| {
        errors::needs_cli(step);
        let call = step
            .sandbox()
            .create_snapshot()
            .with("tag", format!("_{}", generate::word()));
        let by_the_cli = call
            .attempt()
            .err()
            .filter(|refusal| refusal.status().is_none());
        let wrongful = by_the_cli.filter(|refusal| {
            refusal
                .message()
                .contains("cannot start with a period or dash")
        });
        check::that(
            OWN_RULE,
            wrongful.is_none(),
            "the tag is accepted, as `snapshot tag` accepts it",
            wrongful,
        );
    },
)
.promised_by("the CLI's own message");

pub const JSON_LOGS: Check = Check::new("json-logs", "Logs under --json are JSON", |step| {
    errors::needs_cli(step);
    let sandbox = step.sandbox();
    let job = sandbox.start_job(["echo", &generate::word()]).run();
    let printed = sandbox
        .call("job logs")
        .with("job", job.id())
        .run()
        .stdout();

    let is_json = |text: &str| serde_json::from_str::<serde_json::Value>(text).is_ok();
    let readable = is_json(&printed) || printed.lines().all(is_json);
    check::that(MIXED_FORMATS, readable, "JSON, or JSON Lines", printed);
})
.promised_by("the help of --json");

/// 2^53 + 1 is the first whole number that JavaScript cannot hold.
pub const LARGE_NUMBER: Check =
    Check::new("large-number", "A number in metadata is kept", |step| {
        const ROUNDED: Failure = Failure::new(
            Kind::CorruptData,
            "`create --metadata` rounds a large number without a word",
        );
        const NUMBER: u64 = (1 << 53) + 1;
        errors::needs_cli(step);
        if let Ok(sandbox) = org::create()
            .with("metadata", format!(r#"{{"id":{NUMBER}}}"#))
            .attempt()
        {
            check::equal(
                ROUNDED,
                Some(NUMBER),
                sandbox
                    .get()
                    .run()
                    .fields()
                    .get::<Option<u64>>("metadata.id"),
            );
        }
    });

pub const TAG_AND_CLEAR: Check =
    Check::new("tag-and-clear", "A tag beside --clear is refused", |step| {
        const IGNORED: Failure = Failure::new(
            Kind::SilentFailure,
            "`snapshot tag --clear` ignores a tag that it is given",
        );
        errors::needs_cli(step);
        let (_, snapshot) = step.sandbox().create_snapshot().incidental().run();
        let tag = org::tag_snapshot(&snapshot.id(), Some("v2"))
            .switch("clear")
            .attempt();
        check::that(IGNORED, tag != Ok(None), "a refusal, or the tag", tag);
    });
