//! Hard values and names, and what each call does to the variables that it does not name.

use fuzz_host_checks::Mirror;
use fuzz_host_checks::change::one_of;
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Step, draw};

pub fn all(step: &Step) {
    let mut mirror = Mirror::new(step);
    let pair = |name: &str, value: &str| (step.name(name), value.to_owned());
    draw::part(|| {
        let names = (1..).map(|index| step.name(&format!("HARD_{index}")));
        mirror.env(&names.zip(generate::dense_argv()).collect::<Vec<_>>(), &[]);
        mirror.check();
    });
    // One name starts another, and one call sets, overwrites and deletes.
    mirror.env(
        &[
            pair("A", "first value"),
            pair("AB", "kept"),
            pair("B", "emptied"),
            pair("C", "back"),
        ],
        &[],
    );
    mirror.check();
    draw::part(|| {
        mirror.env(&[pair("A", "2nd"), pair("B", "")], &[step.name("C")]);
        mirror.check();
    });
    draw::part(|| {
        mirror.env(&[], &[step.name("A")]);
        mirror.check();
    });
    draw::part(|| {
        mirror.set(&step.name("C"), &generate::value());
        mirror.try_env(&[], &[step.name("NEVER_SET")]);
        mirror.check();
    });
    draw::part(|| {
        mirror.try_env(
            &[
                pair("ab", "lower"),
                pair("_9", "digit"),
                pair(&"N".repeat(130), "long name"),
            ],
            &[],
        );
        mirror.check();
    });
    draw::part(|| {
        let length =
            draw::weighted(&[(1, 300), (2, 4_096), (5, 32_768), (2, 65_536)]) + draw::size(1..=100);
        mirror.try_env(&[pair("LONG", Printout::new(length, " ", "").text())], &[]);
        mirror.check();
    });
    draw::part(|| {
        let many = (1..=draw::weighted(&[(1, 40), (3, 140)]))
            .map(|number| pair(&format!("N{number}"), "v"));
        mirror.try_env(&many.collect::<Vec<_>>(), &[]);
        mirror.check();
    });
    draw::part(|| {
        mirror.pause();
        mirror.resume();
        mirror.check();
    });
    clear(&mut mirror);
}

pub fn drawn(step: &Step) {
    let mut mirror = Mirror::new(step);
    draw::list(1..=15, || {
        let name = step.name(draw::pick(&["A", "B", "AB"]));
        match draw::maybe(0.25, || one_of(&mirror.variables())).flatten() {
            Some(known) => mirror.try_env(&[], &[known]),
            None => mirror.set(&name, &generate::value()),
        }
        mirror.check();
    });
}

/// Deletes them all in one call, which also keeps them out of later steps' replies.
fn clear(mirror: &mut Mirror) {
    let names: Vec<String> = mirror.variables().into_iter().map(str::to_owned).collect();
    mirror.try_env(&[], &names);
    mirror.check();
}
