//! The options of `create`, each seen from inside or through `get`.

use fuzz_host_checks::{SandboxModel, command, lifecycle};
use fuzz_host_sdk::records::{Phase, SandboxInfo};
use fuzz_host_sdk::{Entry, Failure, Kind, Sandbox, Step, check, draw, generate, org};

use crate::basic::WRONG_DETAILS;

const WRONG_FILE: Failure =
    Failure::new(Kind::SilentFailure, "`create --file` is ignored or changed");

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

pub fn drawn(step: &Step) {
    draw::list(1..=2, || {
        lifecycle::delete(Options::draw(step, 0.5).create(step).sandbox())
    });
}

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

    /// Creates the sandbox, and sees each option take effect.
    pub fn create<'a>(&self, step: &'a Step) -> SandboxModel<'a> {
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
        let call = self.files.iter().fold(call, |call, (name, content)| {
            call.attach(name, &Entry::file(content.clone()))
        });
        let sandbox = lifecycle::create(call);
        self.check(&sandbox, "`create`");
        self.check_files(&sandbox);
        let mut model = SandboxModel::of(step, sandbox);
        model.created_with(&self.variables);
        model.check();
        model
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
            WRONG_FILE,
            expected.collect::<Vec<_>>().concat(),
            command::decoded(&output),
        );
    }

    /// Changes one variable that `create` gave, and deletes another. The service may refuse.
    pub fn override_variables(&self, model: &mut SandboxModel) {
        if let [(changed, _), .., (deleted, _)] = &self.variables[..] {
            model.try_env(
                &[(changed.clone(), generate::word())],
                std::slice::from_ref(deleted),
            );
            model.check();
        }
    }

    /// `get` shows the options. `after` names the preceding event, for the label.
    pub fn check(&self, sandbox: &Sandbox, after: &str) -> SandboxInfo {
        let info = lifecycle::reaches(sandbox, Phase::Ready, "create");
        let lost = |option: &str| {
            Failure::composed(
                Kind::SilentFailure,
                format!("a sandbox's {option} is not as given after {after}"),
            )
        };
        check::equal(WRONG_DETAILS, sandbox.name(), info.name());
        if let Some(runtime) = &self.runtime {
            check::equal(lost("runtime"), runtime, &info.runtime());
        }
        if self.description.is_some() {
            check::equal(lost("description"), &self.description, &info.description());
        }
        if self.metadata.is_some() {
            let field = |path| info.fields().get::<Option<String>>(path);
            let nested = info.fields().get::<Option<Vec<u64>>>("metadata.deep.n");
            check::equal(
                lost("metadata"),
                (self.metadata.clone(), Some(vec![1])),
                (field("metadata.note"), nested),
            );
        }
        for (name, amount) in &self.resources {
            let shown: Option<String> = info.fields().get(&format!("resources.{name}"));
            let same = shown.as_deref().and_then(quantity) == quantity(amount);
            check::that(
                lost("share of resources"),
                same,
                format_args!("{name}: {amount}"),
                shown,
            );
        }
        info
    }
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
