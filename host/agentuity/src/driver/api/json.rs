//! Small ways to build JSON as the CLI does.

use serde_json::{Map, Value};

pub(in crate::driver) fn pretty(json: &Value) -> String {
    serde_json::to_string_pretty(json).expect("a value has only string keys") + "\n"
}

/// An object without its null members, as JavaScript prints one without its undefined members.
pub(in crate::driver) fn compact(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// As [`compact`], and null if nothing is left.
pub(in crate::driver) fn compact_or_null(object: Value) -> Value {
    Some(compact(object))
        .filter(|object| *object != Value::Object(Map::new()))
        .into()
}

/// Those of the space-separated members that the object has, in that order.
pub(in crate::driver) fn pick(object: &Value, names: &str) -> Value {
    let members = names
        .split_whitespace()
        .filter_map(|name| Some((name, object.get(name)?.clone())));
    members.collect()
}

/// As [`pick`], for each object of a list.
pub(in crate::driver) fn pick_each(list: &Value, names: &str) -> Vec<Value> {
    items(list).iter().map(|item| pick(item, names)).collect()
}

pub(in crate::driver) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A member that the reply's shape guarantees to be a string.
pub(in crate::driver) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
