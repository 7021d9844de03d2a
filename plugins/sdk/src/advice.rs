//! Enhancements: behaviour that is correct and could be better. The step goes on, and passes.
//!
//! The host already suggests what any reply shows, such as a slow call or a warning on success. The
//! suggestions here need to know what the action meant to do. For a vague message, see
//! [`Refusal::must_explain`](crate::Refusal::must_explain).

use std::cell::RefCell;
use std::fmt::Display;

use crate::bindings::check as host;
use crate::records::{ListedFile, Removal};
use crate::{Fields, Refusal};

thread_local! {
    static SUGGESTED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Suggests an enhancement, once in a step. `label` says what would be better and becomes the
/// task's title, so keep drawn values out of it.
///
/// ```no_run
/// fuzz_host_sdk::advice::suggest("`get` should show the uptime", "It is absent.", "Add it.");
/// ```
pub fn suggest(label: &str, current: impl Display, better: impl Display) {
    if SUGGESTED.with_borrow(|labels| labels.iter().all(|known| known != label)) {
        SUGGESTED.with_borrow_mut(|labels| labels.push(label.to_owned()));
        host::suggest(label, &current.to_string(), &better.to_string());
    }
}

/// For the removal of something that did not exist: the reply should say so.
pub fn bare_success(removal: &Removal) {
    if removal.found().is_none() {
        let label = format!(
            "`{}` should say when there was nothing to remove",
            removal.fields().command()
        );
        suggest(
            &label,
            removal.fields().json(),
            "Answer with an error, or with `found: false`.",
        );
    }
}

/// For a field that a reply may leave out, and that its reader would want.
pub fn useful_field(fields: &Fields, key: &str) {
    if fields.json()[key].is_null() {
        let label = format!("the reply of `{}` should have `{key}`", fields.command());
        suggest(
            &label,
            format_args!("It has no `{key}`."),
            format_args!("Add `{key}`."),
        );
    }
}

/// For a field that two commands give for one thing: they should write it the same way.
pub fn same_format(key: &str, one: &Fields, other: &Fields) {
    let shape = |fields: &Fields| fields.json()[key].as_str().map(shape);
    if shape(one)
        .zip(shape(other))
        .is_some_and(|(one, other)| one != other)
    {
        let (first, second) = (one.command(), other.command());
        suggest(
            &format!("`{first}` and `{second}` should write `{key}` the same way"),
            format_args!(
                "`{first}` gives {}, and `{second}` gives {}.",
                one.json()[key],
                other.json()[key]
            ),
            "Use one format.",
        );
    }
}

/// A value with each run of digits as one `0`, so that only its layout is left.
fn shape(value: &str) -> Vec<char> {
    let mut shape: Vec<char> = value
        .chars()
        .map(|c| if c.is_ascii_digit() { '0' } else { c })
        .collect();
    shape.dedup();
    shape
}

/// For a file that was uploaded without a mode: others should not be able to write to it.
pub fn default_mode(file: &ListedFile) {
    const WRITABLE_BY_ALL: u32 = 0o002;
    if u32::from_str_radix(&file.mode(), 8).is_ok_and(|mode| mode & WRITABLE_BY_ALL != 0) {
        let label = "an uploaded file should not be writable by everyone by default";
        suggest(
            label,
            format_args!("Its mode is {}.", file.mode()),
            "Default to 0644.",
        );
    }
}

/// For a refusal that is allowed, where the service could have done the work. `convenience`
/// completes "it should", as in "create missing folders".
pub fn missing_convenience(refusal: &Refusal, convenience: &str) {
    let label = format!("`{}` should {convenience}", refusal.command());
    suggest(
        &label,
        refusal.message(),
        format_args!("It could {convenience}."),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_times_have_one_shape_only_if_they_are_written_alike() {
        assert_eq!(
            shape("2026-12-25T08:56:26.352Z"),
            shape("2027-01-02T10:00:00.1Z")
        );
        assert_ne!(shape("2026-12-25T08:56:26Z"), shape("2026-12-25 08:56:26"));
    }
}
