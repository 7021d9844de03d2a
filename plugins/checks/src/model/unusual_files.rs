//! Hard links, sparse files, pipes and other entries that a `Tree` cannot describe, and that code
//! which saves a disk often gets wrong.
//!
//! They are outside the step's folder, so drawn changes never touch them. Only their content is
//! compared: a correct service may store a hard link as a copy, fill a hole, or leave out a pipe.

use fuzz_host_sdk::{Failure, Judgement, Kind, check, draw};

use super::observed::Difference;
use super::{Cause, SandboxModel};
use crate::command::quote;
use crate::{command, errors};

#[derive(Clone, Copy, Debug)]
pub(super) struct UnusualFile {
    pub what: &'static str,
    /// The loss of a plain entry that would take this one with it.
    like: Difference,
    make: &'static str,
    /// A script whose output, apart from white space, must be `expected`.
    read: &'static str,
    expected: &'static str,
}

const UNUSUAL_FILES: [UnusualFile; 9] = [
    UnusualFile {
        what: "a file with a hard link",
        like: Difference::FileMissing,
        make: "echo twin > one; ln one two",
        read: "cat one two",
        expected: "twin twin",
    },
    UnusualFile {
        what: "a read-only file or folder",
        like: Difference::Mode,
        make: "mkdir locked; echo kept > locked/in; chmod 400 locked/in; chmod 555 locked",
        read: "cat locked/in; stat -c %a locked/in locked",
        expected: "kept 400 555",
    },
    UnusualFile {
        what: "a file with holes",
        like: Difference::FileMissing,
        make: "truncate -s 100000 sparse; printf mid >> sparse; truncate -s 300000 sparse",
        read: r"wc -c < sparse; tail -c +100001 sparse | tr -d '\0'",
        expected: "300000 mid",
    },
    UnusualFile {
        what: "a file from long ago",
        like: Difference::FileMissing,
        make: "echo old > old; touch -t 199901010000 old",
        read: "cat old",
        expected: "old",
    },
    UnusualFile {
        what: "a link to a folder, to itself or to an absolute path",
        like: Difference::Link,
        make: "mkdir real; ln -s real folder; ln -s loop loop; ln -s /etc/passwd absolute",
        read: "readlink folder; readlink loop; readlink absolute",
        expected: "real loop /etc/passwd",
    },
    UnusualFile {
        what: "a file with a line feed or a backslash in its name",
        like: Difference::FileMissing,
        make: r#"echo a > "$(printf 'line\nfeed')"; echo b > 'back\slash'"#,
        read: r#"cat "$(printf 'line\nfeed')" 'back\slash'"#,
        expected: "a b",
    },
    UnusualFile {
        what: "a file with a long path",
        like: Difference::FileMissing,
        make: "n=$(printf %0150d 0); mkdir -p $n/$n; echo far > $n/$n/$n",
        read: "cat 0*/0*/0*",
        expected: "far",
    },
    UnusualFile {
        what: "a folder of many files",
        like: Difference::FileMissing,
        make: "mkdir many; (cd many; touch $(seq 130))",
        read: "ls many | wc -l",
        expected: "130",
    },
    UnusualFile {
        what: "a file beside a pipe",
        like: Difference::FileMissing,
        make: "mkdir piped; mkfifo piped/m; echo a > piped/a; echo z > piped/z",
        read: "cat piped/a piped/z",
        expected: "a z",
    },
];

impl SandboxModel<'_> {
    /// `answer` is what reading the file gave, and `what` names it in the label.
    pub(super) fn compare_one(&self, file: &UnusualFile, answer: &str, what: &str, cause: Cause) {
        let label = format!("{what} is lost or changed after {}", cause.words);
        let holds = answer.split_whitespace().eq(file.expected.split(' '));
        let look = || {
            let script = format!(
                "cd {} && echo $({})",
                quote(&self.unusual_folder()),
                file.read
            );
            command::look(
                self.sandbox.shell(&script),
                Judgement::stdout([format!("{}\n", file.expected)]),
            )
        };
        check::that(
            Failure::composed(Kind::CorruptData, label)
                .explained_by([file.like.failure(cause)])
                .judged((!holds).then(look).flatten()),
            holds,
            format_args!("`{}` prints {:?}", file.read, file.expected),
            answer,
        );
    }

    /// Creates the files. They are compared after each resume, restore or start from a snapshot.
    pub fn add_unusual_files(&mut self) {
        let kept = UNUSUAL_FILES.into_iter().filter_map(|it| draw::part(|| it));
        self.state.unusual_files = kept.collect();
        let lines: Vec<&str> = self.state.unusual_files.iter().map(|it| it.make).collect();
        if !lines.is_empty() {
            let folder = quote(&self.unusual_folder());
            let script = format!("set -e; mkdir {folder}; cd {folder}; {}", lines.join("; "));
            command::shell(&self.sandbox, &script);
        }
    }

    /// Downloading them must not hang. The service may refuse, or leave any of them out.
    pub fn download_unusual_files(&self, format: &str) {
        if !self.state.unusual_files.is_empty() {
            let call = self
                .sandbox
                .call("fs download")
                .with("path", self.unusual_folder());
            errors::may_refuse(call.with("format", format), "");
        }
    }

    /// Removes them, so that later steps' checkpoints and snapshots do not include them.
    pub fn remove_unusual_files(&mut self) {
        if !std::mem::take(&mut self.state.unusual_files).is_empty() {
            let folder = quote(&self.unusual_folder());
            let script = format!("chmod -R u+w {folder}; rm -rf {folder}");
            command::shell(&self.sandbox, &script);
        }
    }

    /// One shell word that reads each file, if `cause` could have changed them.
    pub(super) fn unusual_queries(&self, cause: Cause) -> Vec<String> {
        let folder = quote(&self.unusual_folder());
        let query = |it: &UnusualFile| format!("\"$(cd {folder} && {{ {}; }})\"", it.read);
        let files = self.state.unusual_files.iter();
        files.filter(|_| cause.whole_state).map(query).collect()
    }

    pub(super) fn compare_unusual(&self, answers: &[String], cause: Cause) {
        self.some_are_left(answers, cause);
        for (file, answer) in self.state.unusual_files.iter().zip(answers) {
            self.compare_one(file, answer, file.what, cause);
        }
    }

    /// If all are lost, their being unusual is not the cause.
    pub(super) fn some_are_left(&self, answers: &[String], cause: Cause) {
        if answers.len() > 1 && answers.iter().all(String::is_empty) {
            self.compare_one(&self.state.unusual_files[0], "", "a file", cause);
        }
    }

    /// A dot folder directly in the home folder, like `.config`, since a backup may skip those.
    fn unusual_folder(&self) -> String {
        format!("{}/.{}", command::HOME, self.step.name("odd"))
    }
}
