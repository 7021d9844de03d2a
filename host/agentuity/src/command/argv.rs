//! A call as the CLI's arguments.
//!
//! Options are written `--name=value` and positional arguments come after `--`, so that no value
//! is read as a flag.

use super::{BOGUS, Call, Download, Invalid, Kind, Place, Route, Upload, local};
use crate::versions::Quirks;

impl Call {
    /// The arguments for a CLI with these quirks.
    pub(crate) fn argv(&self, quirks: &Quirks) -> Vec<String> {
        let call = self.as_sent();
        let mut argv: Vec<String> = self.op.spec().words.split(' ').map(String::from).collect();
        argv.extend(call.options(quirks));
        let positionals = call.positionals();
        if !positionals.is_empty() && self.invalid != Some(Invalid::MissingArgument) {
            argv.push("--".into());
            argv.extend(positionals);
        }
        argv
    }

    pub(crate) fn uses_option(&self, name: &str) -> bool {
        let options = self.as_sent().options(&Quirks::default());
        options
            .iter()
            .any(|option| option.split('=').next() == Some(&format!("--{name}")))
    }

    fn options(&self, quirks: &Quirks) -> Vec<String> {
        let spec = self.op.spec();
        let mut options = Vec::new();
        if spec.route == Route::NamedRegion {
            options.push(format!("--region={}", self.region));
        }
        if !matches!(spec.route, Route::Account | Route::Sandbox) {
            options.push(format!("--org-id={}", self.org));
        }
        for param in spec.params {
            if param.place != Place::Option || quirks.lacks_option(self.op, param.name) {
                continue;
            }
            let name = param.name;
            if param.kind == Kind::Switch {
                options.extend(self.has(name).then(|| format!("--{name}")));
            } else {
                options.extend(self.all(name).map(|value| format!("--{name}={value}")));
            }
        }
        if self.upload() == Upload::InitialFiles {
            for (index, entry) in self.entries.iter().enumerate() {
                options.push(format!(
                    "--file={}:{}",
                    entry.path,
                    local::initial_file(index)
                ));
            }
        }
        if self.upload() == Upload::Build {
            options.push(format!("--file={}", local::BUILD_FILE));
        }
        options.extend(spec.always.iter().map(|name| format!("--{name}")));
        if spec.deletes.is_some() {
            options.push("--confirm".into());
        }
        if self.invalid == Some(Invalid::UnknownFlag) {
            options.push(format!("--{BOGUS}"));
        }
        options.extend((!self.has("as-text")).then(|| "--json".into()));
        options
    }

    pub(crate) fn positionals(&self) -> Vec<String> {
        let params = self.op.spec().params.iter();
        let values = params
            .filter(|param| param.place == Place::Positional)
            .flat_map(|param| self.all(param.name))
            .map(String::from);
        match (self.upload(), self.download()) {
            (Upload::File, _) => vec![local::FILE.into(), self.remote()],
            (Upload::Tree, _) => vec![local::TREE.into(), self.remote()],
            (Upload::Build, _) => vec![local::TREE.into()],
            (_, Download::File) => vec![self.remote(), local::DOWNLOADED_FILE.into()],
            (_, Download::Tree) => vec![self.remote(), local::DOWNLOADED_TREE.into()],
            (Upload::Archive(format), _) | (_, Download::Archive(format)) => {
                values.chain([local::archive(format)]).collect()
            }
            _ => values.collect(),
        }
    }

    /// The far end of a copy, as `SANDBOX:PATH`.
    pub(crate) fn remote(&self) -> String {
        let part = |name| self.get(name).unwrap_or_default();
        format!("{}:{}", part("sandbox"), part("path"))
    }
}
