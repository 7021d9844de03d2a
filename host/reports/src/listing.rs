//! What `list` and `--dry-run` print: actions and plans, of which there is no record.

use engine::action::Action;
use engine::plan::{Plan, Seed};
use engine::record::JobKind;
use itertools::Itertools;
use serde_json::{Value, json};
use text::markdown::inline;
use text::seconds;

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

pub fn plans_markdown(plans: &[Plan]) -> String {
    let describe = |plan: &Plan| {
        let (sandbox, steps) = (&plan.sandbox, &plan.steps);
        let rows = steps.iter().zip(1..).map(|(step, number): (_, u32)| {
            let action = &step.action;
            [
                number.to_string(),
                inline(&action.id),
                inline(&action.category),
                inline(&action.description),
                seconds(step.pause_ms),
                inline(&step.selection.checks.join(", ")),
            ]
        });
        format!(
            "## Plan for seed {}\n\n**Region**: {}\n**Runtime**: {}\n\
             **Resources**: {} memory, {} CPU, {} disk\n**Focus**: {}\n\n{}\n",
            plan.seed,
            inline(&sandbox.region),
            inline(&sandbox.runtime),
            sandbox.memory,
            sandbox.cpu,
            sandbox.disk,
            plan.focus,
            table(
                [
                    "#",
                    "Action ID",
                    "Category",
                    "Description",
                    "Pause Before",
                    "Checks"
                ],
                rows
            ),
        )
    };
    plans.iter().map(describe).join("\n")
}

pub fn plans_json(kind: JobKind, seed: Seed, plans: &[Plan]) -> String {
    let describe = |plan: &Plan| {
        let (sandbox, steps) = (&plan.sandbox, &plan.steps);
        let actions = steps.iter().map(|step| {
            let action = &step.action;
            let checks = step.selection.checks.iter().map(|id| json!({ "id": id }));
            json!({
                "id": action.id,
                "category": action.category,
                "description": action.description,
                "pause_ms": step.pause_ms,
                "checks": checks.collect::<Value>(),
            })
        });
        json!({
            "format_version": FORMAT_VERSION,
            "seed": plan.seed,
            "region": sandbox.region,
            "runtime": sandbox.runtime,
            "memory": sandbox.memory,
            "cpu": sandbox.cpu,
            "disk": sandbox.disk,
            "focus": plan.focus,
            "actions": actions.collect::<Value>(),
        })
    };
    let document = match (kind, plans) {
        (JobKind::Run, [plan]) => describe(plan),
        _ => {
            json!({ "format_version": FORMAT_VERSION, "seed": seed, "runs": plans.iter().map(describe).collect::<Value>() })
        }
    };
    format!("{document:#}\n")
}

fn origin(action: &Action) -> &str {
    if action.origin.bundled {
        "bundled"
    } else {
        &action.origin.name
    }
}
