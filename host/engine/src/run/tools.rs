//! Finds out whether a check failed only because the sandbox's image lacks a tool that it used.

use std::collections::BTreeSet;

use agentuity::command::Op;
use itertools::Itertools;

use super::sandboxes::{Sandboxes, Wait};
use crate::action::Action;

/// Each tool, and a test of the forms that actions use, which needs no other tool and no file.
#[rustfmt::skip]
const TOOLS: &[(&str, &str)] = &[
    ("base64",    r#"[ "$(echo a | base64)" = YQo= ]"#),
    ("date",      "date +%Y"),
    ("find",      r#"[ "$(find / -prune -exec sh -c 'echo $1' sh {} +)" = / ]"#),
    ("head",      r#"[ "$(echo ab | head -c 1)" = a ]"#),
    ("id",        "id -un"),
    ("mkfifo",    "command -v mkfifo"),
    ("printenv",  "A=1 printenv A"),
    ("readlink",  "command -v readlink"),
    ("seq",       r#"[ "$(seq 1)" = 1 ]"#),
    ("sha256sum", r#"case $(sha256sum </dev/null) in e3b0c442*) ;; *) false ;; esac"#),
    ("sleep",     "sleep 0.01"),
    ("stat",      "stat -c '%f %s %a' /"),
    ("tail",      r#"[ "$(echo ab | tail -c +2)" = b ]"#),
    ("tee",       "tee </dev/null"),
    ("tr",        r#"[ "$(printf 'a\0' | tr '\0' b)" = ab ]"#),
    ("truncate",  "command -v truncate"),
    ("wc",        "wc -l </dev/null"),
];

const MARK: &str = "unusable:";

/// The tools that this argument of a command mentions.
pub fn mentioned(argument: &str) -> impl Iterator<Item = &'static str> {
    let words = argument.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter_map(|word| {
        TOOLS
            .iter()
            .map(|(tool, _)| *tool)
            .find(|tool| *tool == word)
    })
}

/// One of these tools that is missing or fails. Only the script's own word counts, so that a service
/// that loses or garbles output cannot pass for a poor image.
pub async fn find_unusable(
    sandboxes: &Sandboxes,
    id: &str,
    used: &BTreeSet<&'static str>,
) -> Option<&'static str> {
    let tested = TOOLS.iter().filter(|(tool, _)| used.contains(tool));
    let script = tested
        .map(|(tool, test)| format!("{{ {test}; }} >/dev/null 2>&1 || echo {MARK}{tool}"))
        .join("; ");
    if script.is_empty() {
        return None;
    }
    let call = ["sh", "-c", &script]
        .into_iter()
        .fold(sandboxes.quick_call(Op::Exec, id), |call, word| {
            call.with("argv", word)
        });
    let reply = sandboxes.fastest.send_repeatable(&call).await;
    let unusable = reply
        .output()
        .lines()
        .find_map(|line| line.strip_prefix(MARK))?;
    used.get(unusable).copied()
}

/// Whether a fresh sandbox lacks the tool too, and so the service has not lost it since.
/// `None` if no sandbox can be had.
pub async fn image_lacks(
    sandboxes: &Sandboxes,
    action: &Action,
    tool: &'static str,
) -> Option<bool> {
    let key = (sandboxes.spec.runtime.clone(), tool);
    if sandboxes.lacking_tools.lock().contains(&key) {
        return Some(true);
    }
    // A stranger's plugin could remove tools on purpose, so its run stays within the usual budget.
    sandboxes.budget.grow(action.origin.bundled.into());
    let fresh = sandboxes.open(Some(action), Wait::No).await.ok()?;
    let is_lacking = find_unusable(sandboxes, &fresh.id, &[tool].into())
        .await
        .is_some();
    sandboxes.close(&fresh).await;
    sandboxes
        .lacking_tools
        .lock()
        .extend(is_lacking.then_some(key));
    Some(is_lacking)
}
