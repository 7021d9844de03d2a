//! Hard values and names, and what each call does to the variables that it does not name.

use fuzz_host_checks::change::one_of;
use fuzz_host_checks::{SandboxModel, inputs};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Check, Step, check, draw};

const ENV: &str = "the API reference, Update Environment";

pub const OVERWRITE: Check = Check::new("overwrite", "A call changes only what it names", |step| {
    let mut model = SandboxModel::new(step);
    // `A` is a prefix of `AB`, to catch a service that matches names by prefix.
    model.env(
        &pairs(step, [("A", "first"), ("AB", "kept"), ("C", "back")]),
        &[],
    );
    model.check();
    model.env(&pairs(step, [("A", "2nd")]), &[step.name("C")]);
    model.check();
    model.env(&pairs(step, [("C", "again")]), &[step.name("A")]);
    model.check();
})
.promised_by(ENV);

pub const VALUES: Check = Check::new("values", "A variable can have any value", |step| {
    let mut model = SandboxModel::new(step);
    inputs::together_or_apart(&inputs::hard_values(), |values| {
        let names = (1..).map(|index| step.name(&format!("HARD_{index}")));
        let values = [&["plain".to_owned()], values].concat();
        model.env(&names.zip(values).collect::<Vec<_>>(), &[]);
        model.check();
    });
    clear(&mut model);
});

pub const EMPTIED: Check = Check::new("emptied", "An empty value is not a deletion", |step| {
    let mut model = SandboxModel::new(step);
    model.set(&step.name("A"), "full");
    model.set(&step.name("A"), "");
    model.check();
})
.promised_by("the API reference, Update Environment, where null deletes");

pub const DELETE_UNSET: Check = Check::new("delete-unset", "Deleting twice does no harm", |step| {
    let mut model = SandboxModel::new(step);
    model.set(&step.name("A"), "kept");
    model.try_env(&[], &[step.name("NEVER_SET")]);
    model.check();
});

pub const EXTREMES: Check = Check::new("extremes", "What is accepted is kept", |step| {
    let mut model = SandboxModel::new(step);
    let mut set = |kind, variables: Vec<_>| {
        check::input(kind, || {
            model.try_env(&variables, &[]);
            model.check();
        })
    };
    set(
        "odd names",
        pairs(
            step,
            [("ab", "lower"), ("_9", "digit"), (&"N".repeat(130), "long")],
        ),
    );
    let length =
        draw::weighted(&[(1, 300), (2, 4_096), (5, 32_768), (2, 65_536)]) + draw::size(1..=100);
    set(
        "a long value",
        pairs(step, [("LONG", Printout::new(length, "x", "").text())]),
    );
    let many = 1..=draw::weighted(&[(1, 40), (3, 140)]);
    set(
        "many variables",
        many.map(|it| (step.name(&format!("N{it}")), "v".to_owned()))
            .collect(),
    );
    clear(&mut model);
});

pub const ACROSS_A_PAUSE: Check =
    Check::new("across-a-pause", "Variables outlive a pause", |step| {
        let mut model = SandboxModel::new(step).plain();
        model.env(
            &pairs(step, [("A", &generate::word()), ("B", "deleted")]),
            &[],
        );
        draw::part(|| model.env(&[], &[step.name("B")]));
        draw::part(|| model.check());
        model.check_pause_and_resume();
    });

fn pairs<const N: usize>(step: &Step, pairs: [(&str, &str); N]) -> Vec<(String, String)> {
    pairs
        .map(|(name, value)| (step.name(name), value.to_owned()))
        .into()
}

pub const DRAWN_VALUES: Check = Check::new("drawn-values", "Any series of calls adds up", |step| {
    let mut model = SandboxModel::new(step);
    draw::list(1..=15, || {
        let name = step.name(draw::pick(&["A", "B", "AB"]));
        match draw::maybe(0.25, || one_of(&model.variables())).flatten() {
            Some(known) => model.try_env(&[], &[known]),
            None => model.set(&name, &generate::value()),
        }
        model.check();
    });
});

/// Deletes all the variables in one call, which also keeps them out of later steps' replies.
fn clear(model: &mut SandboxModel) {
    let names: Vec<String> = model.variables().into_iter().map(str::to_owned).collect();
    model.try_env(&[], &names);
    model.check();
}
