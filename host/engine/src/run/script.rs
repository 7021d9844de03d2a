//! Turns the calls that a case made into a script that exits 1 while the bug is there, 0 when it is
//! gone, and 2 if it cannot tell. It is one subshell, so that pasting it closes no terminal.

#[cfg(test)]
mod in_a_jail;
#[cfg(test)]
mod verdicts;
mod writer;

use std::time::Duration;

use agentuity::command::{Call, Op, Transfer};
use agentuity::driver::typescript::{self, Made};
use itertools::Itertools;

use self::writer::{GIVE_UP, Script, lasting_id};
use super::sandboxes::Sandbox;
use crate::check::{Judgement, Reading};
use crate::record::CommandRecord;

/// A shorter gap between two commands is the host's own work, not a wait of the action.
const MIN_SLEEP_MS: u64 = 400;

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
        let mut script = Script::default();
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
                _ if verdict.is_some() && has_failed(sent) => script.fail_again(sent),
                _ if sent.record.exit_code.is_none() => script.call(&sent.record.lines, GIVE_UP),
                _ if lasts => {
                    let line = script.prepare(&sent.record.lines);
                    let reply = script.keep_reply(&sent.call, line);
                    script.lines.push(reply);
                }
                _ if verdict.is_some() => script.call(&sent.record.lines, " >/dev/null || exit 2"),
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

#[cfg(test)]
mod tests {
    use super::*;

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
