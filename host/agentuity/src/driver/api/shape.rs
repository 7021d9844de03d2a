//! Checks a reply as the CLI's schemas do: wrong types fail, and unknown members are dropped.

use serde_json::{Map, Value};

pub(in crate::driver) enum Shape {
    Any,
    Text,
    Number,
    Flag,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// An object with any keys.
    Record(&'static Shape),
    /// A name that ends in `?` may be absent, which is not the same as null.
    Object(&'static [(&'static str, Shape)]),
    OrNull(&'static Shape),
}

impl Shape {
    /// The value without its unknown members, or where and how it is wrong.
    pub fn conform(&self, value: Value) -> Result<Value, String> {
        match (self, value) {
            (Shape::Any, value)
            | (Shape::Text, value @ Value::String(_))
            | (Shape::Number, value @ Value::Number(_))
            | (Shape::Flag, value @ Value::Bool(_))
            | (Shape::OrNull(_), value @ Value::Null) => Ok(value),
            (Shape::OrNull(shape), value) => shape.conform(value),
            (Shape::OneOf(choices), Value::String(text)) if choices.contains(&text.as_str()) => {
                Ok(text.into())
            }
            (Shape::List(shape), Value::Array(items)) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| {
                    shape
                        .conform(item)
                        .map_err(|issue| format!("[{index}]{issue}"))
                })
                .collect(),
            (Shape::Record(shape), Value::Object(members)) => members
                .into_iter()
                .map(|(name, member)| {
                    Ok((
                        name,
                        shape
                            .conform(member)
                            .map_err(|issue| format!(".*{issue}"))?,
                    ))
                })
                .collect(),
            (Shape::Object(fields), Value::Object(members)) => conform_object(fields, members),
            (_, Value::Null) => Err(" is null".to_owned()),
            (Shape::OneOf(_), _) => Err(" is none of the allowed values".to_owned()),
            _ => Err(" has the wrong type".to_owned()),
        }
    }
}

fn conform_object(
    fields: &[(&str, Shape)],
    mut members: Map<String, Value>,
) -> Result<Value, String> {
    let mut known = Map::new();
    for (field, shape) in fields {
        let name = field.trim_end_matches('?');
        match members.remove(name) {
            Some(member) => {
                let member = shape
                    .conform(member)
                    .map_err(|issue| format!(".{name}{issue}"))?;
                known.insert(name.to_owned(), member);
            }
            None if field.ends_with('?') => {}
            None => return Err(format!(".{name} is missing")),
        }
    }
    Ok(known.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Shape::{self, *};

    const ROWS: Shape = List(&Object(&[
        ("id", Text),
        ("size?", Number),
        ("tag?", OrNull(&Text)),
    ]));

    #[test]
    fn unknown_members_are_dropped_and_nulls_kept() {
        let rows = ROWS.conform(json!([{ "extra": 1, "tag": null, "id": "a" }]));
        assert_eq!(rows.unwrap().to_string(), r#"[{"id":"a","tag":null}]"#);
    }

    #[test]
    fn a_flaw_is_named_with_its_place() {
        let issue = |row| ROWS.conform(json!([{ "id": "a" }, row])).unwrap_err();
        assert_eq!(issue(json!({})), "[1].id is missing");
        assert_eq!(issue(json!({ "id": 1 })), "[1].id has the wrong type");
        assert_eq!(
            issue(json!({ "id": "b", "size": null })),
            "[1].size is null"
        );
    }
}
