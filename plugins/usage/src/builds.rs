//! `snapshot build`: a sandbox that starts from the result has what the build file says.

use fuzz_host_checks::builds::{files_in, prints, tree_of};
use fuzz_host_checks::{errors, fields, saved};
use fuzz_host_sdk::{Check, Failure, Fields, Kind, check, generate, incidentally, org};

use crate::extras::{GREETING, PACKAGE};

const HELP: &str = "the schema of the build file";

fn lacks(what: &str) -> Failure {
    Failure::composed(
        Kind::SilentFailure,
        format!("a built snapshot does not have its {what}"),
    )
}

pub const NO_FILES: Check = Check::new("no-files", "A build needs only variables", |step| {
    let (plain, given) = (generate::word(), generate::word());
    let padding = (0..40).map(|number| format!("V{number}={}", "x".repeat(4 * number)));
    let call = org::build_snapshot(step.runtime())
        .with_each(
            "variable",
            [format!("PLAIN={plain}"), "JOINED=a ${GIVEN} b".to_owned()],
        )
        .with_each("variable", padding.clone())
        .with_each("env", padding.chain([format!("GIVEN={given}")]));
    let printed = prints(&call.run(), r#"echo "$PLAIN,$JOINED,${#V39}""#);
    check::equal(
        lacks("variables"),
        format!("{plain},a {given} b,156\n"),
        printed,
    );
})
.promised_by(HELP);

pub const FILES: Check = Check::new(
    "files",
    "A build has the files that its patterns choose",
    |step| {
        const WRONG_FILES: Failure = Failure::new(
            Kind::CorruptData,
            "a built snapshot does not have the files that were chosen",
        );
        let kept = [
            "a/b/c/d/deep.fuzz",
            "a/b/kept.fuzz",
            "a/out.fuzz",
            "top.fuzz",
        ];
        let left_out = [
            "out/top.fuzz",
            "a/b/out/nested.fuzz",
            "a/b/skip-me.fuzz",
            "a/node_modules/m/index.fuzz",
        ];
        let unused = (0..32).map(|number| format!("!unused-{}", "x".repeat(5 * number)));
        let call = org::build_snapshot(step.runtime())
            .attach_tree(&tree_of(&[kept, left_out].concat()))
            .with_each("files", ["**/*", "!out/**", "!skip-*"])
            .with_each("files", unused);
        let built = call.run();
        check::equal(WRONG_FILES, &kept[..], files_in(&built));
        let record = incidentally(|| saved::snapshot_recorded(&built));
        fields::is_recent(built.fields(), &["createdAt"], fields::year(step.sandbox()));
        let listed = record
            .fields()
            .get::<Option<Vec<Fields>>>("files")
            .unwrap_or_default();
        let is_listed = |path: &&str| {
            listed
                .iter()
                .any(|it| it.get::<String>("path").ends_with(path))
        };
        check::that(
            fields::wrong(record.fields(), "files"),
            listed.is_empty() || kept.iter().all(is_listed),
            format_args!("{kept:?}"),
            &listed,
        );
    },
)
.promised_by(HELP);

pub const PACKAGES: Check = Check::new("packages", "A build installs its packages", |step| {
    let snapshot = org::build_snapshot(step.runtime())
        .with("dependency", PACKAGE)
        .run();
    check::equal(
        lacks("packages"),
        GREETING,
        prints(&snapshot, &format!("{PACKAGE} 2>&1")),
    );
})
.promised_by(HELP);

pub const NAMES: Check = Check::new(
    "names",
    "A build keeps its tag and description, and frees its name",
    |step| {
        let build = || org::build_snapshot(step.runtime()).with("variable", "A=1");
        let (tag, description) = ("t".repeat(128), "d".repeat(200));
        let first = build()
            .with("tag", &tag)
            .with("description", &description)
            .run();
        let record = org::snapshot(&first.id()).run();
        for reply in [&first, &record] {
            check::equal(saved::WRONG_TAG, Some(tag.clone()), reply.tag());
        }
        check::equal(
            lacks("description"),
            Some(description),
            record.fields().get::<Option<String>>("description"),
        );
        saved::delete(step, org::delete_snapshot(&first.id()).incidental());

        let named = || build().with("name", first.name());
        let both = [named(), build()].map(|it| it.start_attempt());
        let [reused, _] = both.map(|it| it.wait().inspect_err(errors::is_only_put_off));
        if reused.is_err() {
            named().run();
        }
    },
);
