//! Entries that the model's tree cannot hold, and that whatever saves a disk tends to choke on.
//!
//! They lie beside the step's folder, where no change reaches them. Only what they hold is
//! compared: a correct service may store a hard link as a copy, fill a hole, or leave out a pipe.

use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::{Fault, Kind, check, draw};

use super::{Cause, Mirror};
use crate::{command, errors};

#[derive(Clone, Copy, Debug)]
pub(super) struct Oddity {
    what: &'static str,
    make: &'static str,
    /// Prints words, which must be `expected`.
    read: &'static str,
    expected: &'static str,
}

const ODDITIES: [Oddity; 9] = [
    Oddity {
        what: "a file with a hard link",
        make: "echo twin > one; ln one two",
        read: "cat one two",
        expected: "twin twin",
    },
    Oddity {
        what: "a read-only file or folder",
        make: "mkdir locked; echo kept > locked/in; chmod 400 locked/in; chmod 555 locked",
        read: "cat locked/in; stat -c %a locked/in locked",
        expected: "kept 400 555",
    },
    Oddity {
        what: "a file with holes",
        make: "truncate -s 100000 sparse; printf mid >> sparse; truncate -s 300000 sparse",
        read: r"wc -c < sparse; tail -c +100001 sparse | tr -d '\0'",
        expected: "300000 mid",
    },
    Oddity {
        what: "a file from long ago",
        make: "echo old > old; touch -d 1999-01-01 old",
        read: "cat old",
        expected: "old",
    },
    Oddity {
        what: "a link to a folder, to itself or to an absolute path",
        make: "mkdir real; ln -s real folder; ln -s loop loop; ln -s /etc/passwd absolute",
        read: "readlink folder loop absolute",
        expected: "real loop /etc/passwd",
    },
    Oddity {
        what: "a file with a line feed or a backslash in its name",
        make: r#"echo a > "$(printf 'line\nfeed')"; echo b > 'back\slash'"#,
        read: r#"cat "$(printf 'line\nfeed')" 'back\slash'"#,
        expected: "a b",
    },
    Oddity {
        what: "a file with a long path",
        make: "n=$(printf %0150d 0); mkdir -p $n/$n; echo far > $n/$n/$n",
        read: "cat 0*/0*/0*",
        expected: "far",
    },
    Oddity {
        what: "a folder of many files",
        make: "mkdir many; (cd many; touch $(seq 130))",
        read: "ls many | wc -l",
        expected: "130",
    },
    Oddity {
        what: "a file beside a pipe",
        make: "mkdir piped; mkfifo piped/m; echo a > piped/a; echo z > piped/z",
        read: "cat piped/a piped/z",
        expected: "a z",
    },
];

impl Mirror<'_> {
    /// Adds the oddities, which are then compared after whatever brings back the whole state.
    pub fn add_oddities(&mut self) {
        let kept = ODDITIES.into_iter().filter_map(|it| draw::part(|| it));
        self.state.oddities = kept.collect();
        let lines: Vec<&str> = self.state.oddities.iter().map(|it| it.make).collect();
        if !lines.is_empty() {
            let folder = quote(&self.oddities_path());
            let script = format!("set -e; mkdir {folder}; cd {folder}; {}", lines.join("; "));
            command::shell(&self.sandbox, &script);
        }
    }

    /// An archive of them may leave any out, or be refused, but the call returns.
    pub fn download_oddities(&self, format: &str) {
        if !self.state.oddities.is_empty() {
            let call = self
                .sandbox
                .call("fs download")
                .with("path", self.oddities_path());
            errors::may_refuse(call.with("format", format), "");
        }
    }

    /// Keeps them out of what later steps save.
    pub fn remove_oddities(&mut self) {
        if !std::mem::take(&mut self.state.oddities).is_empty() {
            let folder = quote(&self.oddities_path());
            let script = format!("chmod -R u+w {folder}; rm -rf {folder}");
            command::shell(&self.sandbox, &script);
        }
    }

    /// One shell word for each oddity, if `cause` could have touched them.
    pub(super) fn oddity_queries(&self, cause: Cause) -> Vec<String> {
        let folder = quote(&self.oddities_path());
        let query = |it: &Oddity| format!("\"$(cd {folder} && {{ {}; }})\"", it.read);
        let oddities = self.state.oddities.iter();
        oddities.filter(|_| cause.wholesale).map(query).collect()
    }

    pub(super) fn compare_oddities(&self, answers: &[String], cause: Cause) {
        let all_lost = answers.len() > 1 && answers.iter().all(String::is_empty);
        for (oddity, answer) in self.state.oddities.iter().zip(answers) {
            let what = if all_lost { "a file" } else { oddity.what };
            let label = format!("{what} is lost or changed after {}", cause.words);
            check::that(
                Fault::composed(Kind::CorruptData, label),
                answer.split_whitespace().eq(oddity.expected.split(' ')),
                format_args!("`{}` prints {:?}", oddity.read, oddity.expected),
                answer,
            );
        }
    }

    /// A dot folder directly in the home, as `.config` is.
    fn oddities_path(&self) -> String {
        format!("{}/.{}", command::HOME, self.step.name("odd"))
    }
}
