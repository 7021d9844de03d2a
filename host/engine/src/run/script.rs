//! Turns the calls that a case made into a script that exits 1 while the bug is there, 0 when it is
//! gone, and 2 if it cannot tell. It is one subshell, so that pasting it closes no terminal.

#[cfg(test)]
mod in_a_jail;
#[cfg(test)]
mod verdicts;

use std::sync::LazyLock;
use std::time::Duration;

use agentuity::command::{Call, Op, Resource, Transfer, quote};
use agentuity::driver::typescript::{self, Made};
use itertools::Itertools;
use regex::Regex;

use super::sandboxes::Sandbox;
use crate::check::{Judgement, Reading, was_handled};
use crate::record::CommandRecord;

/// A shorter gap between two commands is the host's own work, not a wait of the action.
const MIN_SLEEP_MS: u64 = 400;

/// How often, a second apart, a script asks again for what may lag.
const TRIES: u32 = 10;

/// Follows a call that did not return. It fails if the call has ended by itself.
const GIVE_UP: &str = " & sleep 20; kill -9 $!";

static SERVER_ERROR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b5\d\d\b").expect("the pattern is valid"));

/// A call as it was made.
#[derive(Clone, Debug)]
pub struct Sent {
    /// Its place among the calls that its action started.
    pub number: usize,
    pub call: Call,
    pub record: CommandRecord,
    pub only_reads: bool,
}

/// All the calls of a case, on one line of time.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// The call that made the sandbox, and its id.
    pub sandbox: Option<(Call, String)>,
    pub calls: Vec<Sent>,
    /// The place in `calls` of the one that was judged wrong, and how.
    pub judged: Option<(usize, Judgement)>,
    /// What comes after the deletes.
    pub afterwards: Vec<CommandRecord>,
}

/// How the last call is judged.
pub struct Verdict {
    pub reading: Reading,
    /// Whether the action asked again and again, as it does for what may lag.
    pub is_patient: bool,
}

impl Sent {
    /// Whether it is more than a way to write or read files inside the sandbox.
    pub fn acts(&self) -> bool {
        !self.only_reads
            && (!self.record.is_incidental || !matches!(self.call.op, Op::Exec | Op::FsMkdir))
    }

    pub fn end_ms(&self) -> u64 {
        self.record.start_ms + self.record.duration_ms
    }
}

impl Transcript {
    pub fn in_sandbox(sandbox: &Sandbox) -> Self {
        Transcript {
            sandbox: Some((sandbox.create.clone(), sandbox.id.clone())),
            ..Transcript::default()
        }
    }

    /// Adds one step's calls. `judged` names a call by its number.
    pub fn add(&mut self, mut calls: Vec<Sent>, judged: Option<(usize, Judgement)>) {
        let place =
            |number| Some(self.calls.len() + calls.iter().position(|it| it.number == number)?);
        self.judged = judged.and_then(|(number, judgement)| Some((place(number)?, judgement)));
        let offset = self.calls.iter().map(Sent::end_ms).max().unwrap_or(0);
        calls.iter_mut().for_each(|it| it.record.start_ms += offset);
        self.calls.extend(calls);
    }

    /// Whether a sandbox that the script makes may rightly be gone by its end.
    fn may_end_a_sandbox(&self) -> bool {
        self.calls.iter().any(|Sent { call, .. }| {
            call.op == Op::Delete
                || call
                    .get("idle-timeout")
                    .or(call.get("paused-timeout"))
                    .is_some()
        })
    }

    /// The same calls through the SDK, one after another.
    pub fn typescript(&self) -> Vec<String> {
        let Some((create, id)) = &self.sandbox else {
            return Vec::new();
        };
        let ends = [0].into_iter().chain(self.calls.iter().map(Sent::end_ms));
        let calls = self.calls.iter().zip(ends).map(|(sent, idle_from)| Made {
            call: &sent.call,
            id: sent.record.made.as_ref().map(|(_, id)| id.as_str()),
            after: Duration::from_millis(
                sent.record
                    .start_ms
                    .checked_sub(idle_from)
                    .filter(|gap| *gap >= MIN_SLEEP_MS)
                    .unwrap_or(0),
            ),
        });
        let first = Made {
            call: create,
            id: Some(id),
            after: Duration::ZERO,
        };
        typescript::program(&create.org, &[first].into_iter().chain(calls).collect_vec())
    }

    /// Without a verdict the script only shows the calls, and the caller adds a line that judges.
    pub fn script(&self, verdict: Option<&Verdict>) -> Vec<String> {
        // The create itself is the bug, and `fuzz-host replay` deletes what that makes once it works.
        let Some((create, id)) = &self.sandbox else {
            return Vec::new();
        };
        let mut script = Script {
            is_strict: verdict.is_some(),
            ..Script::default()
        };
        let judged = verdict
            .map(|it| it.reading.pipeline("") + &it.reading.right.concat())
            .unwrap_or_default();
        let used = |id: &str| {
            judged.contains(id)
                || self
                    .calls
                    .iter()
                    .flat_map(|it| &it.record.lines)
                    .any(|line| line.contains(id))
        };
        let has_files = self.calls.iter().any(|it| {
            !it.call.entries.is_empty()
                || matches!(
                    it.call.op.spec().transfer,
                    Transfer::CopyOut | Transfer::ArchiveOut | Transfer::Build
                )
        });
        let has_failed = |it: &Sent| it.record.exit_code != Some(0);
        let keeps_errors = verdict.is_some_and(|it| {
            it.reading.is_telling().is_some() || self.calls.iter().rev().skip(1).any(has_failed)
        });
        script.has_a_folder = has_files || keeps_errors;
        if script.has_a_folder {
            script
                .lines
                .push(r#"dir=$(mktemp -d) && cd "$dir" || exit 2"#.to_owned());
            script.clean_up.push(r#"rm -rf "$dir""#.to_owned());
        }
        script.resumes_first = self.calls.iter().any(|it| it.call.op == Op::Pause);
        let mut plain = create.clone();
        plain
            .values
            .retain(|(name, _)| !["description", "paused-timeout"].contains(name));
        script.capture(&plain, &plain.shell_lines(), ("sandboxId", id));

        let (mut idle_from, mut in_background) = (None, false);
        for (index, sent) in self.calls.iter().enumerate() {
            if let Some(gap) = idle_from.and_then(|end| sent.record.start_ms.checked_sub(end)) {
                script
                    .lines
                    .extend(std::mem::take(&mut in_background).then(|| "wait".to_owned()));
                script
                    .lines
                    .extend((gap >= MIN_SLEEP_MS).then(|| format!("sleep {}", gap.div_ceil(1000))));
            }
            idle_from = idle_from.max(Some(sent.end_ms()));
            let next = self.calls.get(index + 1);
            let lasts = lasting_id(&sent.call).is_some();
            match (&sent.record.made, verdict.filter(|_| next.is_none())) {
                (_, Some(verdict)) => script.judge(sent, verdict, self.may_end_a_sandbox()),
                (Some((field, id)), _) if lasts || used(id) => {
                    script.capture(&sent.call, &sent.record.lines, (field, id))
                }
                _ if script.is_strict && has_failed(sent) => script.fail_again(sent),
                _ if sent.record.exit_code.is_none() => script.call(&sent.record.lines, GIVE_UP),
                _ if lasts => {
                    let line = script.prepare(&sent.record.lines);
                    let reply = script.keep_reply(&sent.call, line);
                    script.lines.push(reply);
                }
                _ if script.is_strict => script.call(&sent.record.lines, " >/dev/null || exit 2"),
                _ if next.is_some_and(|next| next.record.start_ms < sent.end_ms()) => {
                    script.call(&sent.record.lines, " &");
                    in_background = true;
                }
                _ => script.call(&sent.record.lines, ""),
            }
        }
        script
            .lines
            .extend(in_background.then(|| "wait".to_owned()));
        if !self.afterwards.is_empty() {
            script.lines.push("clean_up".to_owned());
            self.afterwards
                .iter()
                .for_each(|it| script.call(&it.lines, ""));
        }
        script.finish()
    }
}

#[derive(Default)]
struct Script {
    lines: Vec<String>,
    /// The last made comes first.
    clean_up: Vec<String>,
    /// Each id, and the variable that holds it.
    variables: Vec<(String, String)>,
    /// Whether a set-up that fails ends it.
    is_strict: bool,
    /// Whether it works in a folder of its own, which `$dir` names.
    has_a_folder: bool,
    /// A service may refuse to delete a paused sandbox.
    resumes_first: bool,
}

impl Script {
    /// Adds the lines that make a call's files, and gives the call's own.
    ///
    /// Only that gets variables: in a local path, one that is empty could turn `sbx_1../` into `../`.
    fn prepare(&mut self, lines: &[String]) -> String {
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

    fn call(&mut self, lines: &[String], ending: &str) {
        let call = self.prepare(lines);
        self.lines.push(call + ending);
    }

    fn capture(&mut self, call: &Call, lines: &[String], (field, id): (&str, &str)) {
        let line = self.prepare(lines);
        let name = self.declare(call, (field, id));
        self.lines.push(format!(
            "{name}=$({line} | jq -r .{field}); [ \"${name}\" ] || exit 2"
        ));
    }

    /// For an earlier call that failed or hung. That may be what sets the bug off, so a script in
    /// which the service never got to handle it cannot tell.
    fn fail_again(&mut self, Sent { call, record, .. }: &Sent) {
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
    fn keep_reply(&mut self, call: &Call, line: String) -> String {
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

    fn judge(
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

    fn finish(self) -> Vec<String> {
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
fn lasting_id(call: &Call) -> Option<&'static str> {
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

    pub(super) fn sent(
        call: Call,
        (start_ms, duration_ms): (u64, u64),
        made: Option<&str>,
    ) -> Sent {
        let record = serde_json::json!({
            "name": call.op.to_string(), "lines": call.shell_lines(), "start_ms": start_ms, "duration_ms": duration_ms,
            "exit_code": 0, "output": "", "made": made.map(|id| ["jobId", id]),
        });
        Sent {
            number: 0,
            record: serde_json::from_value(record).unwrap(),
            call,
            only_reads: false,
        }
    }

    pub(super) fn transcript(calls: Vec<Sent>) -> Transcript {
        let sandbox = Some((Call::new(Op::Create, "org_1", "usw"), "sbx_1".to_owned()));
        Transcript {
            sandbox,
            calls,
            ..Transcript::default()
        }
    }

    #[test]
    fn waits_and_overlaps_are_kept_and_used_ids_are_captured() {
        let call = |op| Call::new(op, "org_1", "usw").with("sandbox", "sbx_1");
        let calls = vec![
            sent(call(Op::Pause), (0, 900), None),
            sent(call(Op::Get), (100, 50), None),
            sent(
                call(Op::JobCreate).with("argv", "a"),
                (905, 10),
                Some("job_1"),
            ),
            sent(
                call(Op::JobCreate).with("argv", "b"),
                (915, 10),
                Some("job_2"),
            ),
            sent(call(Op::JobGet).with("job", "job_1"), (2400, 10), None),
        ];
        let script = transcript(calls)
            .script(None)
            .join("\n")
            .replace("agentuity cloud sandbox ", "")
            .replace(" --json --", "");
        let expected = r#"pause "$SANDBOX" &
get "$SANDBOX"
wait
JOB=$(job create "$SANDBOX" a | jq -r .jobId); [ "$JOB" ] || exit 2
job create "$SANDBOX" b
sleep 2
job get "$SANDBOX" "$JOB"
)"#;
        assert!(script.ends_with(expected), "{script}");
    }
}
