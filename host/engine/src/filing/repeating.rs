//! What a task says about repeating its bug: the script, the replay, and how far each can be trusted.

use itertools::Itertools;
use text::markdown::{fence, shell_fence};

use crate::finding::{Finding, Minimal, replay_command};
use crate::record::Header;

/// What the script needs and does.
pub fn script_note(minimal: &Minimal) -> String {
    let needs = if minimal.has_verdict {
        "`agentuity` and `jq`"
    } else {
        "`agentuity`, `jq` and `fuzz-host`"
    };
    let tried = if minimal.was_run {
        " It was run once, and exited 1."
    } else if minimal.has_verdict {
        " It was not run, and the CLI is too slow for a short race: if it exits 0, confirm that with the replay below."
    } else {
        ""
    };
    format!(
        "Paste this into bash or zsh, with {needs}. It exits 1 while the bug is there, 0 when it is gone, and 2 if it cannot tell.{tried}"
    )
}

pub fn replay(header: &Header, finding: &Finding) -> String {
    let command = replay_command(header, finding);
    let note = match command.has_the_case {
        true => "This exits 1 while the bug is there, and 0 once it is gone.",
        false => {
            "The case is too long for a task. This runs its checks once, and exits 1 if the bug shows."
        }
    };
    format!("{note}\n\n{}", fence("sh", &command.line))
}

/// The lines as a block. If they are too many, it keeps the last, where the failure is.
pub fn shell(lines: &[String], max_bytes: usize) -> String {
    let mut bytes_left = max_bytes;
    let fits = |line: &&String| {
        bytes_left
            .checked_sub(line.len() + 1)
            .map(|left| bytes_left = left)
            .is_some()
    };
    let (dropped, kept) = lines.split_at(lines.len() - lines.iter().rev().take_while(fits).count());
    let notice = (!dropped.is_empty())
        .then(|| format!("# {} earlier lines are left out; see Replay", dropped.len()));
    shell_fence(&notice.iter().chain(kept).cloned().collect_vec())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::draw::Draw;
    use crate::record::{JobKind, samples};

    #[test]
    fn only_a_script_that_was_run_says_so() {
        let note = |was_run: bool| {
            let minimal = json!({
                "case": samples::bug('1', "A1").case, "script": [], "expected": "", "actual": "",
                "has_verdict": true, "was_run": was_run,
            });
            script_note(&serde_json::from_value(minimal).unwrap())
        };
        assert!(note(true).ends_with("It was run once, and exited 1."));
        assert!(note(false).contains("It was not run"));
    }

    #[test]
    fn a_case_that_is_too_long_for_a_task_promises_no_verdict() {
        let (header, mut bug) = (samples::header(JobKind::Run), samples::bug('1', "A1"));
        assert!(replay(&header, &bug).contains("0 once it is gone"));

        // Powers that wrap around do not compress.
        let draws = (1..5000_u64).map(|it| Draw::Number((it << 20 | it).wrapping_pow(7)));
        let step = json!({ "action": bug.action, "tape": { "draws": draws.collect_vec() } });
        bug.case.steps.push(serde_json::from_value(step).unwrap());
        let text = replay(&header, &bug);
        assert!(text.contains("runs its checks once"), "{text}");
        assert!(text.contains("--actions A1"), "{text}");
    }
}
