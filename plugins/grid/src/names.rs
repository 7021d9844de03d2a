//! A name that nothing has any more is free, and then leads to its new bearer.

use fuzz_host_checks::{SandboxModel, errors, lifecycle, listing, saved};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{
    Call, Check, Failure, Invalid, Judgement, Kind, Sandbox, check, incidentally, org,
};

const WRONG_BEARER: Failure = Failure::new(
    Kind::InconsistentState,
    "a name leads to another sandbox than the one that has it",
);

/// Creates something under a name that is free again.
pub fn reuse<T: 'static>(call: Call<T>, name: &str, after: &str) -> T {
    let failure = Failure::composed(
        Kind::InconsistentState,
        format!("a name stays taken after {after}"),
    );
    call.with("name", name).attempt().unwrap_or_else(|refusal| {
        check::fail(
            failure.judged(Judgement::succeeds()),
            "success",
            refusal.message(),
        )
    })
}

pub const REFUSED: Check = Check::new("refused", "A refused create takes no name", |_| {
    let spoilt = [
        ("a bad time-out", org::create().spoil(Invalid::BadDuration)),
        (
            "a missing snapshot",
            org::create().spoil(Invalid::UnknownId),
        ),
    ];
    for (kind, call) in spoilt {
        check::input(kind, || match call.attempt() {
            Ok(sandbox) => _ = sandbox.delete().incidental().attempt(),
            Err(refusal) => bears_it(&reuse(
                org::create(),
                refusal.created_name().unwrap_or_default(),
                "a create is refused",
            )),
        });
    }
});

pub const DELETED: Check = Check::new(
    "deleted",
    "A deleted sandbox gives up its name and its files",
    |step| {
        const AFTER: &str = "its sandbox is deleted";
        let mut old = SandboxModel::of(step, lifecycle::ready(org::create().incidental())).plain();
        old.write("old");
        let name = old.sandbox().name();
        incidentally(|| lifecycle::delete(old.sandbox()));
        let new = reuse(org::create(), name, AFTER);
        lifecycle::reaches(&new, Phase::Ready, "create");
        let mut model = SandboxModel::of(step, new.clone());
        model.make_folder("");
        model.check();
        lifecycle::ends(old.sandbox());
        bears_it(&new);
        reuse(org::run(["true"]), name, AFTER);
    },
);

/// It deletes the sandbox afterwards.
fn bears_it(sandbox: &Sandbox) {
    listing::agrees(
        sandbox,
        &lifecycle::reaches(sandbox, Phase::Ready, "create"),
    );
    // No source says that `get` takes a name.
    let found = errors::may_refuse(Call::new("get").with("sandbox", sandbox.name()), "");
    let id = found.map_or_else(
        || sandbox.id().to_owned(),
        |it| it.fields().get("sandboxId"),
    );
    check::equal(WRONG_BEARER, sandbox.id(), id);
    incidentally(|| lifecycle::delete(sandbox));
}

pub const CHECKPOINTS: Check = Check::new(
    "checkpoints",
    "A checkpoint is found by its name and its id",
    |step| {
        let sandbox = step.sandbox();
        for (kind, by_id) in [("a name", false), ("an id", true)] {
            check::input(kind, || {
                let name = step.name(if by_id { "id" } else { "name" });
                let id = sandbox.create_checkpoint(&name).incidental().run().id();
                let reference = if by_id { &id } else { &name };
                sandbox.restore(reference).run();
                lifecycle::reaches(sandbox, Phase::Ready, "checkpoint restore");
                saved::delete(step, sandbox.delete_checkpoint(reference));
                saved::checkpoints_are(sandbox, &[], &[&name], "another is deleted");
                errors::refuses(
                    sandbox.restore(reference),
                    "a checkpoint that does not exist",
                    "",
                );
                errors::may_refuse(sandbox.delete_checkpoint(reference).incidental(), "");
            });
        }
    },
)
.promised_by("the help of `checkpoint restore` and `checkpoint delete`");
