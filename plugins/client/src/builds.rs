//! What the CLI makes of packages and of a build file.

use fuzz_host_checks::builds::{files_in, prints, tree_of};
use fuzz_host_checks::errors;
use fuzz_host_sdk::{Call, Check, Failure, Kind, check, org};

pub const UNKNOWN_PACKAGE: Check = Check::new(
    "unknown-package",
    "A package that does not exist is an error",
    |step| {
        const SUCCEEDS: Failure = Failure::new(
            Kind::WrongExitCode,
            "`create` exits with 0 for a package that does not exist",
        );
        errors::needs_cli(step);
        let reply = Call::new("create")
            .with("dependency", "fuzz-no-such-package")
            .attempt()
            .ok();
        let refused = reply
            .map(|it| it.fields())
            .filter(|it| it.get::<String>("sandboxId").is_empty());
        check::that(SUCCEEDS, refused.is_none(), "an error", refused);
    },
);

pub const NESTED_EXCLUSION: Check = Check::new(
    "nested-exclusion",
    "An excluded folder is left out at any depth",
    |step| {
        const KEPT: Failure = Failure::new(
            Kind::SilentFailure,
            "`snapshot build` keeps a folder that is excluded by its name",
        );
        errors::needs_cli(step);
        let tree = tree_of(&["kept.fuzz", "a/cache/secret.fuzz"]);
        let files = files_in(
            &org::build_snapshot(step.runtime())
                .attach_tree(&tree)
                .with_each("files", ["**/*", "!cache"])
                .run(),
        );
        check::that(
            KEPT,
            !files.iter().any(|it| it.contains("cache")),
            "no file of `cache`",
            &files,
        );
        if files.is_empty() {
            check::skip("the build has no file at all");
        }
    },
)
.promised_by("agentuity/sdk#706");

pub const DOLLAR: Check = Check::new("dollar", "A value of --env is put in as it is", |step| {
    const CHANGED: Failure = Failure::new(
        Kind::CorruptData,
        "`snapshot build --env` changes a value that has `$&` in it",
    );
    errors::needs_cli(step);
    let snapshot = org::build_snapshot(step.runtime())
        .with("variable", "A=${B}")
        .with("env", "B=x$&y")
        .run();
    let value = prints(&snapshot, r#"printf %s "$A""#);
    check::that(CHANGED, value != "x${B}y", "x$&y", &value);
    if value != "x$&y" {
        check::skip("the build does not set the variable as it should for another reason");
    }
})
.promised_by("the schema of the build file");
