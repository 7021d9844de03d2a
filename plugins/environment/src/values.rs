//! Hard values and names, and what each call does to the variables that it does not name.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::one_of;
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Step, draw};

pub fn all(step: &Step) {
    let mut model = SandboxModel::new(step);
    let pair = |name: &str, value: &str| (step.name(name), value.to_owned());
    draw::part(|| {
        let names = (1..).map(|index| step.name(&format!("HARD_{index}")));
        model.env(&names.zip(generate::dense_argv()).collect::<Vec<_>>(), &[]);
        model.check();
    });
    // `A` is a prefix of `AB`, to catch a service that matches names by prefix.
    model.env(
        &[
            pair("A", "first value"),
            pair("AB", "kept"),
            pair("B", "emptied"),
            pair("C", "back"),
        ],
        &[],
    );
    model.check();
    draw::part(|| {
        model.env(&[pair("A", "2nd"), pair("B", "")], &[step.name("C")]);
        model.check();
    });
    draw::part(|| {
        model.env(&[], &[step.name("A")]);
        model.check();
    });
    draw::part(|| {
        model.set(&step.name("C"), &generate::value());
        model.try_env(&[], &[step.name("NEVER_SET")]);
        model.check();
    });
    draw::part(|| {
        model.try_env(
            &[
                pair("ab", "lower"),
                pair("_9", "digit"),
                pair(&"N".repeat(130), "long name"),
            ],
            &[],
        );
        model.check();
    });
    draw::part(|| {
        let length =
            draw::weighted(&[(1, 300), (2, 4_096), (5, 32_768), (2, 65_536)]) + draw::size(1..=100);
        model.try_env(&[pair("LONG", Printout::new(length, " ", "").text())], &[]);
        model.check();
    });
    draw::part(|| {
        let many = (1..=draw::weighted(&[(1, 40), (3, 140)]))
            .map(|number| pair(&format!("N{number}"), "v"));
        model.try_env(&many.collect::<Vec<_>>(), &[]);
        model.check();
    });
    draw::part(|| model.check_pause_and_resume());
    clear(&mut model);
}

pub fn drawn(step: &Step) {
    let mut model = SandboxModel::new(step);
    draw::list(1..=15, || {
        let name = step.name(draw::pick(&["A", "B", "AB"]));
        match draw::maybe(0.25, || one_of(&model.variables())).flatten() {
            Some(known) => model.try_env(&[], &[known]),
            None => model.set(&name, &generate::value()),
        }
        model.check();
    });
}

/// Deletes all the variables in one call, which also keeps them out of later steps' replies.
fn clear(model: &mut SandboxModel) {
    let names: Vec<String> = model.variables().into_iter().map(str::to_owned).collect();
    model.try_env(&[], &names);
    model.check();
}
