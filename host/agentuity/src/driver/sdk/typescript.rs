//! Calls as a TypeScript program that makes them through the SDK.

use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

use super::methods::{self, BYTES, Methods, SIGNAL, SINK, SOURCE};
use crate::command::{Call, Op, Resource};

const IMPORTS: [&str; 2] = [
    r#"import { Readable, Writable } from "node:stream";"#,
    r#"import { SandboxClient } from "@agentuity/server";"#,
];

/// One call of a case.
pub struct Made<'a> {
    pub call: &'a Call,
    /// The id of what it made.
    pub id: Option<&'a str>,
    /// The wait before it.
    pub after: Duration,
}

/// The lines of a program that makes the calls one after another, prints each result, and deletes
/// what it has created.
pub fn program(org: &str, calls: &[Made]) -> Vec<String> {
    let (mut body, mut ids) = (Vec::new(), Vec::<(&str, String)>::new());
    for Made { call, id, after } in calls {
        body.extend((!after.is_zero()).then(|| {
            format!(
                "await new Promise((go) => setTimeout(go, {}));",
                after.as_millis()
            )
        }));
        let Some(methods) = methods::of(&call.as_sent()) else {
            let lines = call.shell_lines().into_iter();
            body.push("// SandboxClient has no form for this call:".to_owned());
            body.extend(lines.map(|line| format!("// {line}")));
            continue;
        };
        let expression = expression(&methods, &ids);
        let spec = call.op.spec();
        let Some((id, field)) = id.zip(spec.makes.and_then(|it| it.id_field())) else {
            let read = if call.op == Op::FsCpOut {
                ".then((file) => new Response(file).bytes())"
            } else {
                ""
            };
            body.push(format!(
                "console.log(await {expression}{read}.catch((error) => error));"
            ));
            continue;
        };
        let name = format!("{}{}", field.trim_end_matches("Id"), ids.len() + 1);
        // These two give a handle, and the others a record.
        let id_of_it = format!(
            "{name}.{}",
            if matches!(call.op, Op::Create | Op::CheckpointCreate) {
                "id"
            } else {
                field
            }
        );
        body.push(format!("const {name} = await {expression};"));
        body.push(match spec.creates.filter(|_| !spec.runs_command) {
            Some(Resource::Sandbox) => {
                format!("deletes.unshift(() => client.destroy({id_of_it}));")
            }
            Some(Resource::Snapshot) => {
                format!("deletes.unshift(() => client.deleteSnapshot({id_of_it}));")
            }
            None => format!("console.log({name});"),
        });
        ids.push((id, id_of_it));
    }
    let uses_streams = body
        .iter()
        .any(|line| line.contains("Readable.") || line.contains("Writable("));
    let start = [
        format!(
            "const client = new SandboxClient({{ orgId: {} }});",
            Value::from(org)
        ),
        "const deletes: (() => Promise<void>)[] = [];".to_owned(),
        "try {".to_owned(),
    ];
    let end = [
        "} finally {",
        "  for (const each of deletes) await each().catch(console.error);",
        "}",
    ];
    (IMPORTS
        .into_iter()
        .skip(usize::from(!uses_streams))
        .map(String::from))
    .chain(start)
    .chain(body.into_iter().map(|line| format!("  {line}")))
    .chain(end.map(String::from))
    .collect()
}

fn expression(Methods { sandbox, chain }: &Methods, ids: &[(&str, String)]) -> String {
    let connect = sandbox
        .as_deref()
        .map(|id| ("connect", vec![Value::from(id)]));
    let calls = connect.iter().chain(chain).map(|(method, values)| {
        format!(
            "{method}({})",
            values.iter().map(|it| literal(it, ids)).join(", ")
        )
    });
    calls
        .enumerate()
        .map(|(index, call)| {
            if index == 0 {
                format!("client.{call}")
            } else {
                format!(".then((it) => it.{call})")
            }
        })
        .collect()
}

fn literal(value: &Value, ids: &[(&str, String)]) -> String {
    match value {
        Value::Array(items) => match &items[..] {
            [marker, text, _] if marker == BYTES => format!(r#"Buffer.from({text}, "base64")"#),
            [marker, _, ms] if marker == SIGNAL => format!("AbortSignal.timeout({ms})"),
            [marker, text, ms] if marker == SOURCE => {
                format!(
                    "Readable.from((async function* () {{ await new Promise((go) => setTimeout(go, {ms})); yield Buffer.from({text}); }})())"
                )
            }
            [marker, Value::String(name), ms] if marker == SINK && *ms == 0 => {
                format!("process.{name}")
            }
            [marker, Value::String(name), ms] if marker == SINK => {
                format!(
                    "new Writable({{ highWaterMark: 1, write: (chunk, _, done) => void setTimeout(() => process.{name}.write(chunk, done), {ms}) }})"
                )
            }
            _ => format!("[{}]", items.iter().map(|it| literal(it, ids)).join(", ")),
        },
        Value::Object(members) => {
            let member =
                |(key, it): (&String, _)| match key.bytes().all(|byte| byte.is_ascii_alphabetic())
                    && !key.is_empty()
                {
                    true => format!("{key}: {}", literal(it, ids)),
                    false => format!("[{}]: {}", Value::from(key.as_str()), literal(it, ids)),
                };
            format!("{{ {} }}", members.iter().map(member).join(", "))
        }
        _ => ids
            .iter()
            .find(|(id, _)| value == id)
            .map_or_else(|| value.to_string(), |(_, name)| name.clone()),
    }
}
