//! Small ways to build JSON as the CLI does.

use serde_json::{Map, Value};

pub(super) fn pretty(json: &Value) -> String {
    serde_json::to_string_pretty(json).expect("a value has only string keys") + "\n"
}

/// An object without its null members, as JavaScript prints one without its undefined members.
pub(super) fn compact(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// As [`compact`], and null if nothing is left.
pub(super) fn compact_or_null(object: Value) -> Value {
    Some(compact(object))
        .filter(|object| *object != Value::Object(Map::new()))
        .into()
}

/// Those of the space-separated members that the object has, in that order.
pub(super) fn pick(object: &Value, names: &str) -> Value {
    let members = names
        .split_whitespace()
        .filter_map(|name| Some((name, object.get(name)?.clone())));
    members.collect()
}

/// As [`pick`], for each object of a list.
pub(super) fn pick_each(list: &Value, names: &str) -> Vec<Value> {
    items(list).iter().map(|item| pick(item, names)).collect()
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A member that the reply's shape guarantees to be a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
