//! Writes a script's lines: calls with variables for their ids, the verdict, and the clean-up.

use std::sync::LazyLock;

use agentuity::command::{Call, Op, Resource, quote};
use itertools::Itertools;
use regex::Regex;

use super::{Sent, Verdict};
use crate::check::was_handled;

/// How often, a second apart, a script asks again for what may lag.
const TRIES: u32 = 10;

/// Follows a call that did not return. It fails if the call has ended by itself.
pub const GIVE_UP: &str = " & sleep 20; kill -9 $!";

static SERVER_ERROR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b5\d\d\b").expect("the pattern is valid"));

#[derive(Default)]
pub struct Script {
    pub lines: Vec<String>,
    /// The last made comes first.
    pub clean_up: Vec<String>,
    /// Each id, and the variable that holds it.
    variables: Vec<(String, String)>,
    /// Whether it works in a folder of its own, which `$dir` names.
    pub has_a_folder: bool,
    /// A service may refuse to delete a paused sandbox.
    pub resumes_first: bool,
}

impl Script {
    /// Adds the lines that make a call's files, and gives the call's own.
    ///
    /// Only that gets variables: in a local path, one that is empty could turn `sbx_1../` into `../`.
    pub fn prepare(&mut self, lines: &[String]) -> String {
        let (call, files) = lines.split_last().expect("a call has a line");
        self.lines.extend_from_slice(files);
        self.with_variables(call)
    }

    fn with_variables(&self, line: &str) -> String {
        self.variables
            .iter()
            .fold(line.to_owned(), |line, (id, name)| {
                substitute(&line, id, name)
            })
    }

    pub fn call(&mut self, lines: &[String], ending: &str) {
        let call = self.prepare(lines);
        self.lines.push(call + ending);
    }

    pub fn capture(&mut self, call: &Call, lines: &[String], (field, id): (&str, &str)) {
        let line = self.prepare(lines);
        let name = self.declare(call, (field, id));
        self.lines.push(format!(
            "{name}=$({line} | jq -r .{field}); [ \"${name}\" ] || exit 2"
        ));
    }

    /// For an earlier call that failed or hung. That may be what sets the bug off, so a script in
    /// which the service never got to handle it cannot tell.
    pub fn fail_again(&mut self, Sent { call, record, .. }: &Sent) {
        let line = self.prepare(&record.lines) + " 2>errors";
        let line = match record.exit_code {
            Some(_) => self.keep_reply(call, line) + " >reply; ",
            None => format!("{line} >reply{GIVE_UP} || "),
        };
        let status = SERVER_ERROR.find(&record.output).map(|it| it.as_str());
        self.lines
            .push(format!("{line}{} || exit 2", was_handled(status)));
    }

    /// Gives a line that prints the call's reply, and fails if there is none. A call that was refused may make something once
    /// the bug is gone, so that one is run first, and what it makes is deleted at the end.
    pub fn keep_reply(&mut self, call: &Call, line: String) -> String {
        let Some(field) = lasting_id(call) else {
            return line;
        };
        let id = format!("made-by-line-{}-alone", self.lines.len());
        let name = self.declare(call, (field, &id));
        self.lines.push(format!(
            "reply=$({line}); {name}=$(printf %s \"$reply\" | jq -r '.{field} // empty')"
        ));
        r#"printf %s "$reply" | grep ."#.to_owned()
    }

    /// Gives the id a variable, and has what it names deleted at the end.
    fn declare(&mut self, call: &Call, (field, id): (&str, &str)) -> String {
        let stem = field.trim_end_matches("Id").to_ascii_uppercase();
        let name = match self
            .variables
            .iter()
            .filter(|(_, name)| name.starts_with(&stem))
            .count()
        {
            0 => stem,
            count => format!("{stem}{}", count + 1),
        };
        self.variables.push((id.to_owned(), name.clone()));
        if let Some(resource) = lasting_id(call).and(call.op.spec().creates) {
            let line = |call: Call| self.with_variables(&call.shell_lines().join("; "));
            let mut delete = line(resource.delete(id, &call.org, &call.region));
            if self.resumes_first && resource == Resource::Sandbox {
                let resume =
                    line(Call::new(Op::Resume, &call.org, &call.region).with("sandbox", id));
                delete = format!("{{ {resume} 2>&1; {delete}; }}");
            }
            self.clean_up
                .insert(0, format!("[ \"${name}\" ] && {delete}"));
        }
        name
    }

    pub fn judge(
        &mut self,
        sent: &Sent,
        Verdict {
            reading,
            is_patient,
        }: &Verdict,
        may_be_gone: bool,
    ) {
        let is_telling = reading.is_telling();
        let line =
            self.prepare(&sent.record.lines) + is_telling.as_ref().map_or("", |_| " 2>errors");
        let call = self.keep_reply(&sent.call, line);
        let right = reading
            .right
            .iter()
            .map(|it| self.with_variables(&quote(it)))
            .collect_vec();
        let is_right = right
            .iter()
            .map(|it| format!("[ \"$got\" = {it} ]"))
            .join(" || ");
        let read = format!(
            "got=$({})",
            self.with_variables(&reading.pipeline("\0"))
                .replace('\0', &call)
        );
        self.lines.push(match is_patient {
            true => format!(
                "n=0; until {read}; {is_right} || [ $((n += 1)) = {TRIES} ]; do sleep 1; done"
            ),
            false => read,
        });
        self.lines.push(format!(
            r#"printf '{}: expected %s, got %s\n' {} "$got""#,
            reading.name(),
            right.join("' or '")
        ));
        self.lines.push(match is_telling {
            Some(test) => format!("cat errors; {test} || exit 2"),
            None => r#"[ "$got" ] || exit 2"#.to_owned(),
        });
        // A sandbox that has vanished refuses everything, which says nothing of the bug.
        let Call { org, region, .. } = &sent.call;
        let look = (sent.call.get("sandbox"))
            .filter(|_| reading.accepts_a_refusal() && !may_be_gone)
            .filter(|id| self.variables.iter().any(|(made, _)| made == id))
            .map(|id| Call::new(Op::Get, org, region).with("sandbox", id));
        match look {
            Some(look) => {
                self.lines.push(format!("{is_right} || exit 1"));
                self.call(
                    &look.shell_lines(),
                    " | jq .status | grep -qvE 'terminated|deleted|failed' || exit 2",
                );
            }
            None => self.lines.push(is_right),
        }
    }

    pub fn finish(self) -> Vec<String> {
        // The reader's shell may have variables of these names, for sandboxes of their own.
        let unset = self
            .variables
            .iter()
            .map(|(_, name)| name.as_str())
            .chain(self.has_a_folder.then_some("dir"))
            .join(" ");
        let start = [
            format!("( unset {unset}"),
            format!("clean_up() {{ {}; }} >/dev/null", self.clean_up.join("; ")),
            "trap clean_up EXIT; trap 'exit 2' HUP INT TERM".to_owned(),
        ];
        start
            .into_iter()
            .chain(self.lines)
            .chain([")".to_owned()])
            .collect()
    }
}

/// The reply's field that names what the call makes, if that has to be deleted.
pub fn lasting_id(call: &Call) -> Option<&'static str> {
    let spec = call.op.spec();
    spec.creates.filter(|_| !spec.runs_command)?;
    spec.makes?.id_field()
}

/// Replaces `id` with the variable, stepping out of any single quotes around it.
fn substitute(line: &str, id: &str, name: &str) -> String {
    let (mut out, mut rest, mut open_quote) = (String::new(), line, None);
    while let Some(next) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix(id) {
            out += &open_quote.map_or_else(
                || format!("\"${name}\""),
                |quote| format!("'\"${name}\"{quote}"),
            );
            rest = after;
            continue;
        }
        let mut length = next.len_utf8();
        match (open_quote, next) {
            (None, '$') if rest.starts_with("$'") => (open_quote, length) = (Some("$'"), 2),
            (None, '\'') => open_quote = Some("'"),
            (Some(_), '\'') => open_quote = None,
            (None | Some("$'"), '\\') => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8)
            }
            _ => {}
        }
        out += &rest[..length];
        rest = &rest[length..];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_expands_inside_every_kind_of_quote() {
        let line = substitute(
            r"printf '[%s]' sbx_1 'sbx_1:/a b' $'sbx_1:\n\'x' it\'s sbx_1",
            "sbx_1",
            "SANDBOX",
        );
        let shell = std::process::Command::new("bash")
            .args(["-c", &line])
            .env("SANDBOX", "new")
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(shell.stdout).unwrap(),
            "[new][new:/a b][new:\n'x][it's][new]"
        );
    }
}
