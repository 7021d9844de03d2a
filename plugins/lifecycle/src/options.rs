//! The options of `create`, each seen from inside or through `get`.

use std::cell::RefMut;

use fuzz_host_checks::lifecycle::First;
use fuzz_host_checks::{SandboxModel, command, lifecycle};
use fuzz_host_sdk::{Call, Check, Entry, Failure, Kind, Sandbox, Step, check, draw, generate, org};

use crate::basic::WRONG_DETAILS;

/// What a sandbox is created with. Each is left out now and then.
pub struct Options {
    runtime: Option<String>,
    description: Option<String>,
    /// The value of the key `note`, which needs no escaping in JSON.
    metadata: Option<String>,
    resources: Vec<(&'static str, String)>,
    variables: Vec<(String, String)>,
    /// The names and contents of attached files.
    files: Vec<(String, Vec<u8>)>,
}

const CREATE_HELP: &str = "the help of `create`";

/// A sandbox that was created with every option.
pub fn created(step: &Step) -> RefMut<'static, (Options, Sandbox)> {
    step.shared("created", |step| {
        let options = Options::draw(step, 1.0 - f64::EPSILON);
        let sandbox = lifecycle::ready(options.call());
        (options, sandbox)
    })
}

pub const OPTIONS: Check = Check::new("options", "`get` shows the options of `create`", |step| {
    let (options, sandbox) = &*created(step);
    options.check(sandbox);
})
.promised_by(CREATE_HELP);

pub const CREATE_FILES: Check = Check::new("create-files", "`create` writes its files", |step| {
    let (options, sandbox) = &*created(step);
    options.check_files(sandbox);
})
.promised_by(CREATE_HELP);

pub const CREATE_ENV: Check = Check::new("create-env", "`create` sets any variable", |step| {
    let (options, sandbox) = &*created(step);
    options.check_variables(step, sandbox);
});

pub const CREATE_ENV_CHANGED: Check =
    Check::new("create-env-changed", "A pause undoes no change", |step| {
        let [changed, deleted] =
            ["CHANGED", "DELETED"].map(|name| (step.name(name), generate::word()));
        let given = [changed.clone(), deleted.clone()];
        let call = org::create().with_each(
            "env",
            given.iter().map(|(name, value)| format!("{name}={value}")),
        );
        let mut model = SandboxModel::of(step, lifecycle::ready(call)).plain();
        model.created_with(&given);
        model.check();
        model.try_env(&[(changed.0, generate::word())], &[deleted.0]);
        model.check();
        model.check_pause_and_resume();
    });

pub const DRAWN_OPTIONS: Check = Check::new("drawn-options", "Any options work together", |step| {
    draw::list(1..=2, || {
        let options = Options::draw(step, 0.5);
        let sandbox = lifecycle::create(options.call());
        options.check(&sandbox);
        options.check_files(&sandbox);
        options.check_variables(step, &sandbox);
        lifecycle::delete(&sandbox);
    });
});

pub const FIRST_CALL: Check =
    Check::new("first-call", "A sandbox that is ready takes calls", |_| {
        for (kind, calls) in &First::KINDS[..2] {
            check::input(kind, || {
                lifecycle::create_and_call(org::create(), draw::pick(calls))
            });
        }
    })
    .promised_by("the help of `create --wait`");

impl Options {
    pub fn draw(step: &Step, each: f64) -> Self {
        let amount = |(name, unit)| {
            draw::maybe(each, || {
                (name, format!("{}{unit}", draw::integer(501..=999)))
            })
        };
        let variables = || {
            [
                generate::dense_value(),
                String::new(),
                generate::value(),
                " padded\n".to_owned(),
            ]
        };
        let files = || {
            let mut contents = vec![
                generate::dense_content(),
                Vec::new(),
                generate::content(5_000),
            ];
            contents.extend((0..draw::size(0..=30)).map(|number| number.to_string().into_bytes()));
            let names = (1..).map(|number| format!("attached-{number}"));
            names.zip(contents).collect::<Vec<_>>()
        };
        let names = ["GIVEN_1", "GIVEN_2", "GIVEN_3", "GIVEN_4"].map(|name| step.name(name));
        Options {
            runtime: draw::maybe(each, || draw::pick(&step.runtimes()).to_owned()),
            description: draw::maybe(each, generate::dense_name),
            metadata: draw::maybe(each, || format!("{} é日😀", generate::word())),
            resources: [("memory", "Mi"), ("cpu", "m"), ("disk", "Mi")]
                .into_iter()
                .filter_map(amount)
                .collect(),
            variables: names
                .into_iter()
                .zip(draw::maybe(each, variables).into_iter().flatten())
                .collect(),
            files: draw::maybe(each, files).into_iter().flatten().collect(),
        }
    }

    fn call(&self) -> Call<Sandbox> {
        let call = org::create()
            .with_each("runtime", &self.runtime)
            .with_each("description", &self.description)
            .with_each(
                "metadata",
                self.metadata
                    .iter()
                    .map(|note| format!(r#"{{"note":"{note}","deep":{{"n":[1]}}}}"#)),
            )
            .with_each(
                "env",
                self.variables
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
            );
        let call = self
            .resources
            .iter()
            .fold(call, |call, (name, amount)| call.with(name, amount));
        self.files.iter().fold(call, |call, (name, content)| {
            call.attach(name, &Entry::file(content.clone()))
        })
    }

    fn check_variables(&self, step: &Step, sandbox: &Sandbox) {
        let mut model = SandboxModel::of(step, sandbox.clone());
        model.created_with(&self.variables);
        model.check();
    }

    fn check_files(&self, sandbox: &Sandbox) {
        if self.files.is_empty() {
            return;
        }
        // A `+` is printed after each file, so that an empty file differs from a missing one.
        let read =
            |(name, _): &(String, _)| format!("{{ {}; }} && printf +", command::cat_attached(name));
        let script = self.files.iter().map(read).collect::<Vec<_>>().join("; ");
        let expected = self
            .files
            .iter()
            .flat_map(|(_, content)| [content, &b"+"[..]]);
        let output = sandbox.shell(&command::encoding(&script)).run();
        check::same_bytes(
            lifecycle::WRONG_FILE,
            expected.collect::<Vec<_>>().concat(),
            command::decoded(&output),
        );
    }

    /// `get` shows the options.
    fn check(&self, sandbox: &Sandbox) {
        let info = sandbox.get().run();
        let lost = |option| not_as_given(option, "`create`");
        check::equal(WRONG_DETAILS, sandbox.name(), info.name());
        if let Some(runtime) = &self.runtime {
            check::input("runtime", || {
                check::equal(lost("runtime"), runtime, &info.runtime())
            });
        }
        if self.description.is_some() {
            check::input("description", || {
                check::equal(lost("description"), &self.description, &info.description())
            });
        }
        if self.metadata.is_some() {
            let note = info.fields().get::<Option<String>>("metadata.note");
            let nested = info.fields().get::<Option<Vec<u64>>>("metadata.deep.n");
            let expected = (self.metadata.clone(), Some(vec![1]));
            check::input("metadata", || {
                check::equal(lost("metadata"), expected, (note, nested))
            });
        }
        for (name, amount) in &self.resources {
            let shown: Option<String> = info.fields().get(&format!("resources.{name}"));
            let same = shown.as_deref().and_then(quantity) == quantity(amount);
            let expected = format!("{name}: {amount}");
            check::input(name, || {
                check::that(lost("share of resources"), same, expected, shown)
            });
        }
    }
}

pub fn not_as_given(option: &str, after: &str) -> Failure {
    Failure::composed(
        Kind::SilentFailure,
        format!("a sandbox's {option} is not as given after {after}"),
    )
}

/// An amount such as `512Mi`, in thousandths, since the service may write it in another unit.
fn quantity(text: &str) -> Option<u64> {
    let units = [
        ("m", 0.001),
        ("Ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
        ("", 1.0),
    ];
    let (number, factor) = units
        .iter()
        .find_map(|(unit, factor)| Some((text.strip_suffix(unit)?, factor)))?;
    Some((number.parse::<f64>().ok()? * factor * 1000.0).round() as u64)
}
