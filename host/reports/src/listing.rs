//! What `list` prints.

use engine::action::Action;
use itertools::Itertools;
use serde_json::{Value, json};
use text::markdown::inline;

use crate::markdown::syntax::table;

const FORMAT_VERSION: u32 = 1;

/// Enough to tell plugins apart at a glance. The JSON has all of it.
const SHORT_HASH: usize = 12;

pub fn actions_markdown(actions: &[Action]) -> String {
    let rows = actions.iter().map(|action| {
        let granted = action.grants();
        let mut grants = action.wants.iter().map(|grant| {
            if granted.contains(grant) {
                grant.to_string()
            } else {
                format!("{grant} (not granted)")
            }
        });
        [
            inline(&action.id),
            inline(&action.category),
            inline(&action.description),
            action.tier.to_string(),
            inline(origin(action)),
            action.origin.sha256[..SHORT_HASH].to_owned(),
            grants.join(", "),
        ]
    });
    table(
        [
            "ID",
            "Category",
            "Description",
            "Tier",
            "Origin",
            "SHA-256",
            "Grants",
        ],
        rows,
    ) + "\n\n"
        + &checks_markdown(actions)
        + "\n"
}

fn checks_markdown(actions: &[Action]) -> String {
    let rows = actions
        .iter()
        .flat_map(|action| &action.checks)
        .map(|check| {
            let source = inline(check.source.as_deref().unwrap_or_default());
            [
                inline(&check.id),
                inline(&check.claim),
                check.evidence().to_string(),
                source,
            ]
        });
    table(["Check", "Claim", "Evidence", "Source"], rows)
}

pub fn actions_json(actions: &[Action], problems: &[String]) -> String {
    let actions = actions.iter().map(|action| {
        let checks = action.checks.iter().map(|it| {
            json!({ "id": it.id, "claim": it.claim, "evidence": it.evidence(), "source": it.source })
        });
        json!({
            "id": action.id,
            "category": action.category,
            "description": action.description,
            "tier": action.tier,
            "weight": action.weight,
            "origin": origin(action),
            "plugin": action.origin.name,
            "sha256": action.origin.sha256,
            "grants_wanted": action.wants,
            "grants": action.grants(),
            "checks": checks.collect::<Value>(),
        })
    });
    format!(
        "{:#}\n",
        json!({ "format_version": FORMAT_VERSION, "actions": actions.collect::<Value>(), "problems": problems })
    )
}

fn origin(action: &Action) -> &str {
    if action.origin.bundled {
        "bundled"
    } else {
        &action.origin.name
    }
}
