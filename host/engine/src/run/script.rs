//! Turns the commands that a case ran into a script to paste, with variables in place of ids.

#[cfg(test)]
mod in_a_jail;

use agentuity::command::{Call, Op, Resource};

use crate::record::CommandRecord;

/// A shorter gap between two commands is the host's own work, not a wait of the action.
const MIN_SLEEP_MS: u64 = 400;

/// `create` made the sandbox with this id. The script is that call, the commands of each step,
/// the deletes, and then `afterwards`.
pub fn write(
    create: &Call,
    sandbox_id: &str,
    steps: &[Vec<CommandRecord>],
    afterwards: &[CommandRecord],
) -> Vec<String> {
    let mut create = create.clone();
    create
        .values
        .retain(|(name, _)| !["description", "paused-timeout"].contains(name));
    let mut script = Script::default();
    script.add_call(&create.shell_lines());
    script.note_id("sandboxId", sandbox_id);
    steps.iter().for_each(|commands| script.append(commands));
    script.delete_what_was_made(&create.org, &create.region);
    script.append(afterwards);
    script.with_variables()
}

#[derive(Default)]
struct Script {
    lines: Vec<String>,
    /// The lines that call the CLI. Only they get variables: in a local path, one that is empty
    /// could turn `sbx_1../` into `../`.
    calls: Vec<usize>,
    made: Vec<Made>,
}

/// An id, and the line whose reply gave it.
struct Made {
    field: String,
    id: String,
    line: usize,
}

impl Script {
    /// The lines that make a call's files, and then the call.
    fn add_call(&mut self, lines: &[String]) {
        self.lines.extend_from_slice(lines);
        self.calls.push(self.lines.len() - 1);
    }

    /// Notes an id that the last line's reply gave.
    fn note_id(&mut self, field: &str, id: &str) {
        self.made.push(Made {
            field: field.to_owned(),
            id: id.to_owned(),
            line: self.lines.len() - 1,
        });
    }

    /// Keeps the step's waits and overlaps, which may be what shows the bug.
    fn append(&mut self, commands: &[CommandRecord]) {
        let (mut idle_from, mut in_background) = (None, false);
        for (index, command) in commands.iter().enumerate() {
            if let Some(gap) = idle_from.and_then(|end| command.start_ms.checked_sub(end)) {
                if std::mem::take(&mut in_background) {
                    self.lines.push("wait".into());
                }
                if gap >= MIN_SLEEP_MS {
                    self.lines.push(format!("sleep {}", gap.div_ceil(1000)));
                }
            }
            self.add_call(&command.lines);
            let end = command.start_ms + command.duration_ms;
            idle_from = idle_from.max(Some(end));
            let overlapped = commands
                .get(index + 1)
                .is_some_and(|next| next.start_ms < end);
            match (&command.made, self.lines.last_mut()) {
                // Its id may be needed later, and a command in the background cannot set a variable.
                (Some((field, id)), _)
                    if !command.name.parse().is_ok_and(ends_its_own_sandbox)
                        && (!overlapped || field != "executionId") =>
                {
                    self.note_id(field, id);
                }
                (_, Some(line)) if overlapped => {
                    line.push_str(" &");
                    in_background = true;
                }
                _ => {}
            }
        }
        if in_background {
            self.lines.push("wait".into());
        }
    }

    fn delete_what_was_made(&mut self, org: &str, region: &str) {
        let delete = |Made { field, id, .. }: &Made| {
            let resource = match field.as_str() {
                "sandboxId" => Resource::Sandbox,
                "snapshotId" => Resource::Snapshot,
                _ => return None,
            };
            Some(resource.delete(id, org, region).shell_lines())
        };
        let deletes: Vec<_> = self.made.iter().rev().filter_map(delete).collect();
        for delete in deletes {
            if !delete.iter().all(|line| self.lines.contains(line)) {
                self.add_call(&delete);
            }
        }
    }

    /// Captures each id that a later call uses, and puts its variable there.
    fn with_variables(self) -> Vec<String> {
        let Script {
            mut lines,
            calls,
            made,
        } = self;
        let mut names: Vec<String> = Vec::new();
        for Made { field, id, line } in made {
            let later = || calls.iter().copied().filter(|call| *call > line);
            if id.is_empty() || !later().any(|call| lines[call].contains(&id)) {
                continue;
            }
            let stem = field.trim_end_matches("Id").to_ascii_uppercase();
            let name = match names.iter().filter(|name| name.starts_with(&stem)).count() {
                0 => stem,
                count => format!("{stem}{}", count + 1),
            };
            lines[line] = format!(
                r#"{name}=$({} | sed -n 's/.*"{field}": *"\([^"]*\)".*/\1/p')"#,
                lines[line]
            );
            for call in later() {
                lines[call] = substitute(&lines[call], &id, &name);
            }
            names.push(name);
        }
        lines
    }
}

fn ends_its_own_sandbox(op: Op) -> bool {
    op.spec().creates.is_some() && op.spec().runs_command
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

    #[test]
    fn waits_and_overlaps_are_kept_and_used_ids_are_captured() {
        let command = |line: &str, start_ms, duration_ms, made: Option<&str>| CommandRecord {
            check: None,
            set_up: None,
            is_incidental: false,
            name: String::new(),
            lines: vec![line.to_owned()],
            start_ms,
            duration_ms,
            exit_code: Some(0),
            output: String::new(),
            session_id: None,
            made: made.map(|id| ("jobId".to_owned(), id.to_owned())),
        };
        let commands = [
            command("slow", 0, 900, None),
            command("quick", 100, 50, None),
            command("start", 905, 10, Some("job_1")),
            command("unused", 915, 10, Some("job_2")),
            command("logs job_1", 2400, 10, None),
        ];
        let mut script = Script::default();
        script.append(&commands);
        let capture = r#"JOB=$(start | sed -n 's/.*"jobId": *"\([^"]*\)".*/\1/p')"#;
        assert_eq!(
            script.with_variables(),
            [
                "slow &",
                "quick",
                "wait",
                capture,
                "unused",
                "sleep 2",
                "logs \"$JOB\""
            ]
        );
    }
}
