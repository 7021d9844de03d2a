//! How an assertion judged a reply, in a form that both the host and a shell script can apply.
//!
//! It is data and never a jq program, since a plugin must not choose what runs on a reader's machine.

use std::str::FromStr;

use agentuity::command::{DOWNLOADED_FILE, Reply, quote};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

/// Longer text is compared by its length or its checksum.
const MAX_SHOWN_BYTES: usize = 160;

const MAX_KEYS: usize = 8;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Judgement {
    /// Counted from 0. `None` is the last that was started.
    pub call: Option<usize>,
    #[serde(flatten)]
    subject: Subject,
    one_of: Vec<Value>,
    /// For a 5xx: whether the call is known to be valid, so that a refusal is not right either.
    #[serde(skip)]
    pub is_of_valid_call: bool,
}

/// The WIT file describes each.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "of", rename_all = "kebab-case")]
enum Subject {
    Success,
    ServerError,
    ExitStatus,
    Stdout,
    Log,
    Download,
    Field {
        path: Vec<String>,
    },
    Count {
        path: Vec<String>,
    },
    Items {
        path: Vec<String>,
        key: String,
        value: Value,
        field: String,
    },
}

/// How text or bytes are shown.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Whole,
    Length,
    Checksum,
}

/// A judgement, with the shortest form that tells one wrong reply from the right ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    subject: Subject,
    form: Form,
    /// Each as the shell prints it.
    pub right: Vec<String>,
    pub wrong: String,
    is_of_valid_call: bool,
}

impl FromStr for Judgement {
    type Err = String;

    fn from_str(json: &str) -> Result<Self, String> {
        let judgement: Judgement = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let keys = match &judgement.subject {
            Subject::Field { path } | Subject::Count { path } => path.iter().collect(),
            Subject::Items {
                path, key, field, ..
            } => path.iter().chain([key, field]).collect(),
            _ => Vec::new(),
        };
        let is_word = |key: &&String| {
            key.starts_with(|c: char| c.is_ascii_alphabetic())
                && key.bytes().all(|it| it.is_ascii_alphanumeric())
        };
        match keys.len() <= MAX_KEYS && keys.iter().all(is_word) && !judgement.one_of.is_empty() {
            true => Ok(judgement),
            false => Err(format!(
                "it needs a right value, and up to {MAX_KEYS} keys of letters and digits"
            )),
        }
    }
}

impl Judgement {
    pub fn no_server_error(call: usize) -> Self {
        Judgement {
            call: Some(call),
            subject: Subject::ServerError,
            one_of: vec![false.into()],
            is_of_valid_call: false,
        }
    }

    pub fn no_server_error_to_valid(call: usize) -> Self {
        Judgement {
            is_of_valid_call: true,
            ..Judgement::no_server_error(call)
        }
    }

    pub fn must_succeed(call: usize) -> Self {
        Judgement {
            call: Some(call),
            subject: Subject::Success,
            one_of: vec![true.into()],
            is_of_valid_call: true,
        }
    }

    /// Whether it holds of any call in any state, so that a case can leave out what it likes.
    pub fn always_holds(&self) -> bool {
        self.subject == Subject::ServerError
    }

    /// With `rename` applied to each text in it, which may hold ids and names.
    #[must_use]
    pub fn renamed(mut self, rename: impl Fn(&str) -> String) -> Self {
        let apply = |value: &mut Value| {
            *value = serde_json::from_str(&rename(&value.to_string())).unwrap_or_default()
        };
        self.one_of.iter_mut().for_each(apply);
        if let Subject::Items { value, .. } = &mut self.subject {
            apply(value);
        }
        self
    }

    /// `None` if the reply is right, or has nothing to judge.
    pub fn find_wrong(&self, reply: &Reply) -> Option<Reading> {
        let subject = &self.subject;
        let Some(actual) = subject.bytes(reply) else {
            let (right, wrong) = (
                self.one_of.iter().map(as_jq_prints).collect_vec(),
                as_jq_prints(&subject.value(reply)?),
            );
            return (!right.contains(&wrong)).then(|| Reading {
                subject: subject.clone(),
                form: Form::Whole,
                right,
                wrong,
                is_of_valid_call: self.is_of_valid_call,
            });
        };
        let decode = |value: &Value| match subject {
            Subject::Download => BASE64_STANDARD.decode(value.as_str()?).ok(),
            _ => Some(value.as_str()?.as_bytes().to_vec()),
        };
        let expected: Vec<Vec<u8>> = self.one_of.iter().map(decode).collect::<Option<_>>()?;
        let is_short_text = |bytes: &Vec<u8>| {
            bytes.len() <= MAX_SHOWN_BYTES && str::from_utf8(bytes).is_ok()
// Some versions of jq end raw input at a NUL.
&& !(*subject == Subject::Download && bytes.contains(&0))
        };
        let form = if expected.contains(&actual) {
            return None;
        } else if expected.iter().all(is_short_text) {
            Form::Whole
        } else if expected.iter().all(|it| it.len() != actual.len()) {
            Form::Length
        } else {
            Form::Checksum
        };
        let right = expected.iter().map(|it| form.show(it)).collect();
        Some(Reading {
            subject: subject.clone(),
            form,
            right,
            wrong: form.show(&actual),
            is_of_valid_call: self.is_of_valid_call,
        })
    }
}

impl Subject {
    fn bytes(&self, reply: &Reply) -> Option<Vec<u8>> {
        let message = |line: &str| {
            Some(
                serde_json::from_str::<Value>(line).ok()?["message"]
                    .as_str()?
                    .to_owned(),
            )
        };
        reply.json.as_ref()?;
        match self {
            Subject::Stdout => Some(reply.text("/stdout").unwrap_or(reply.output()).into()),
            Subject::Log => Some(reply.stdout.lines().filter_map(message).join("\n").into()),
            Subject::Download => Some(reply.entries.first()?.content.clone()),
            _ => None,
        }
    }

    fn value(&self, reply: &Reply) -> Option<Value> {
        let at = |path: &[String]| {
            Some(
                path.iter()
                    .fold(reply.json.as_ref()?, |value, key| &value[key]),
            )
        };
        match self {
            Subject::Success => Some(reply.is_success().into()),
            Subject::ServerError => Some(reply.http_status().is_some_and(|it| it >= 500).into()),
            Subject::ExitStatus => Some(reply.exit_code()?.into()),
            Subject::Field { path } => at(path).cloned(),
            Subject::Count { path } => Some(at(path)?.as_array()?.len().into()),
            Subject::Items {
                path,
                key,
                value,
                field,
            } => {
                let items = at(path)?.as_array()?.iter().filter(|it| it[key] == *value);
                Some(items.map(|it| it[field].clone()).collect())
            }
            Subject::Stdout | Subject::Log | Subject::Download => None,
        }
    }
}

impl Form {
    fn show(self, bytes: &[u8]) -> String {
        match self {
            Form::Whole => as_jq_prints(&json!(String::from_utf8_lossy(bytes))),
            Form::Length => bytes.len().to_string(),
            Form::Checksum => format!("{} {}", cksum(bytes), bytes.len()),
        }
    }
}

impl Reading {
    #[must_use]
    pub fn renamed(mut self, rename: impl Fn(&str) -> String) -> Self {
        self.right
            .iter_mut()
            .chain([&mut self.wrong])
            .for_each(|text| *text = rename(text));
        if let Subject::Items { value, .. } = &mut self.subject {
            *value = serde_json::from_str(&rename(&value.to_string())).unwrap_or_default();
        }
        self
    }

    /// What is compared, in a few words that need no quoting.
    pub fn name(&self) -> String {
        let what = match &self.subject {
            Subject::Success => "success".to_owned(),
            Subject::ServerError => "a 5xx".to_owned(),
            Subject::ExitStatus => "exit status".to_owned(),
            Subject::Stdout => "stdout".to_owned(),
            Subject::Log => "log".to_owned(),
            Subject::Download => "file".to_owned(),
            Subject::Field { path } => path.join("."),
            Subject::Count { path } => format!("number of {}", path.join(".")),
            Subject::Items { field, .. } => format!("listed {field}"),
        };
        match self.form {
            Form::Whole => what,
            Form::Length => format!("bytes of {what}"),
            Form::Checksum => format!("cksum of {what}"),
        }
    }

    /// For a judgement of whether a call fails: a shell's test of whether the outcome says something
    /// about the bug, which a lost login, a quota or a CLI that was killed does not. It reads the
    /// call's stdout in the file `reply`, and its stderr in `errors`.
    pub fn is_telling(&self) -> Option<String> {
        Some(match self.subject {
            Subject::Success if self.accepts_a_refusal() => was_handled(None),
            Subject::Success => {
                r"grep -q . reply errors && ! grep -qE ': (401|429)\b|PAYMENT' errors".to_owned()
            }
            Subject::ServerError if self.accepts_a_refusal() => was_handled(Some("5..")),
            Subject::ServerError => replied_or(r": 5..\b"),
            _ => return None,
        })
    }

    /// Whether it is right for the call to be refused, whatever the reason.
    pub fn accepts_a_refusal(&self) -> bool {
        match self.subject {
            Subject::Success => self.wrong == "true",
            Subject::ServerError => !self.is_of_valid_call,
            _ => false,
        }
    }

    /// A pipeline that runs `call` and prints the value, or nothing if the call gave none. One that
    /// judges whether the call fails always prints a value, which [`Reading::is_telling`] qualifies.
    pub fn pipeline(&self, call: &str) -> String {
        let jq = |flags: &str, filter: &str| format!("{call} | jq {flags} {}", quote(filter));
        let text = |slurp: &str, filter: &str| match self.form {
            Form::Whole => jq(&format!("-c{slurp}"), filter),
            Form::Length => jq(&format!("-c{slurp}"), &format!("{filter} | utf8bytelength")),
            Form::Checksum => format!(
                "reply=$({call}); [ \"$reply\" ] && printf %s \"$reply\" | jq -j{slurp} {} | cksum",
                quote(filter)
            ),
        };
        match &self.subject {
            Subject::Success => {
                format!("{call} >reply; jq -s 'length > 0 and .[-1].success != false' reply")
            }
            // The status is a field of most errors, and part of the message of a download's.
            Subject::ServerError => {
                format!(r#"{call} >reply && echo >reply; jq -Rs 'test(": 5[0-9][0-9]\\b")' errors"#)
            }
            Subject::ExitStatus => {
                format!("reply=$({call}); code=$?; [ \"$reply\" ] && echo $code")
            }
            Subject::Stdout => text("", ".stdout // .output"),
            Subject::Log => text(
                "s",
                r#"select(length > 0) | map(.message // empty) | join("\n")"#,
            ),
            Subject::Download => {
                let show = match self.form {
                    Form::Whole => "jq -Rs .",
                    Form::Length => "wc -c | tr -d ' '",
                    Form::Checksum => "cksum",
                };
                format!("{call} >/dev/null && <{DOWNLOADED_FILE} {show}")
            }
            Subject::Field { path } => jq("-c", &format!(".{}", path.join("."))),
            Subject::Count { path } => jq("-c", &format!(".{} | length", path.join("."))),
            Subject::Items {
                path,
                key,
                value,
                field,
            } => jq(
                "-c",
                &format!(
                    "[.{}[] | select(.{key} == {value}).{field}]",
                    path.join(".")
                ),
            ),
        }
    }
}

/// A shell's test of whether the service carried a call out, refused it for what it asked, or
/// answered with a status like `also`. It reads the same files as [`Reading::is_telling`].
pub fn was_handled(also: Option<&str>) -> String {
    let statuses = ["40[049]|41.|422"].into_iter().chain(also).join("|");
    // The CLI leaves out the status of these two.
    replied_or(&format!(r": ({statuses})\b|NotFound|Busy"))
}

fn replied_or(error: &str) -> String {
    format!("[ -s reply ] || grep -qE '{error}' errors")
}

/// Unlike serde, jq escapes DEL.
fn as_jq_prints(value: &Value) -> String {
    value.to_string().replace('\u{7f}', r"\u007f")
}

/// What POSIX `cksum` gives: a CRC of the bytes, and then of their count.
fn cksum(bytes: &[u8]) -> u32 {
    let crc = crc::Crc::<u32>::new(&crc::CRC_32_CKSUM);
    let (mut digest, count) = (crc.digest(), bytes.len().to_le_bytes());
    digest.update(bytes);
    digest.update(
        &count[..count
            .iter()
            .rposition(|byte| *byte != 0)
            .map_or(0, |last| last + 1)],
    );
    digest.finalize()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use agentuity::command::Ending;

    use super::*;

    #[test]
    fn the_shell_reads_from_a_reply_what_the_host_does() {
        let long = "é".repeat(200);
        let json = json!({ "stdout": "a\u{7f}\u{1b}'é\n", "exitCode": 3, "files": [{ "path": "it's \\(1)", "size": 2 }, { "path": "b" }] });
        let cases = [
            (json!({ "of": "stdout", "one_of": ["a"] }), &json),
            (json!({ "of": "stdout", "one_of": [long] }), &json),
            (
                json!({ "of": "stdout", "one_of": [long] }),
                &json!({ "output": "è".repeat(200) }),
            ),
            (
                json!({ "of": "field", "path": ["exitCode"], "one_of": [0, 1] }),
                &json,
            ),
            (
                json!({ "of": "field", "path": ["no", "such"], "one_of": ["x"] }),
                &json,
            ),
            (
                json!({ "of": "count", "path": ["files"], "one_of": [1] }),
                &json,
            ),
            (
                json!({ "of": "items", "path": ["files"], "key": "path", "value": "it's \\(1)", "field": "size", "one_of": [[]] }),
                &json,
            ),
            (json!({ "of": "success", "one_of": [false] }), &json),
        ];
        for (how, json) in cases {
            let reply = Reply {
                json: Some(json.clone()),
                ..Reply::silent(Ending::Exited(0))
            };
            let reading = how
                .to_string()
                .parse::<Judgement>()
                .unwrap()
                .find_wrong(&reply)
                .unwrap();
            let script = reading.pipeline(r#"printf %s "$REPLY""#);
            let folder = tempfile::tempdir().unwrap();
            let shell = Command::new("sh")
                .args(["-c", &script])
                .current_dir(&folder)
                .env("REPLY", json.to_string())
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8(shell.stdout).unwrap().trim_end(),
                reading.wrong,
                "{how}"
            );
        }
    }

    #[test]
    fn a_key_cannot_carry_a_program() {
        for key in ["a | env", "", "$ENV", "a.b"] {
            let how = json!({ "of": "field", "path": [key], "one_of": [1] });
            assert!(how.to_string().parse::<Judgement>().is_err(), "{key}");
        }
    }
}
