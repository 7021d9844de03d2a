//! Sorting and paging, as all listings do them.

use std::cmp::Ordering;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::limits::{PAGE_DEFAULT, PAGE_MAX};

/// A field's name, and how it orders two items.
pub type SortKey<T> = (&'static str, fn(&T, &T) -> Ordering);

pub struct Page {
    pub limit: usize,
    pub offset: usize,
}

impl Page {
    pub fn of(call: &Call) -> Result<Self> {
        let limit = call.parsed::<usize>("limit")?.filter(|limit| *limit > 0);
        Ok(Self {
            limit: limit.unwrap_or(PAGE_DEFAULT).min(PAGE_MAX),
            offset: call.parsed("offset")?.unwrap_or(0),
        })
    }

    pub fn cut<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> + use<I> {
        items.into_iter().skip(self.offset).take(self.limit)
    }
}

/// The requested page of `items` under `field`, and their total.
pub fn reply<T>(
    call: &Call,
    field: &str,
    items: &[T],
    view: impl Fn(&T) -> Value,
) -> Result<Reply> {
    let page: Value = Page::of(call)?.cut(items).map(view).collect();
    Ok(Reply::data(json!({field: page, "total": items.len()})))
}

/// Sorts by the requested key, descending unless told otherwise. The first key is the default
/// and breaks ties, so that pages never overlap.
pub fn sort<T>(call: &Call, items: &mut [T], keys: &[SortKey<T>]) -> Result<()> {
    let (default, break_tie) = keys[0];
    let wanted = call.text("sort").unwrap_or(default);
    let Some((_, compare)) = keys.iter().find(|key| key.0 == wanted) else {
        let known = keys.iter().map(|key| key.0).join(", ");
        return Err(ApiError::invalid(format!(
            "cannot sort by {wanted:?}: expected one of {known}"
        )));
    };
    items.sort_by(|a, b| compare(a, b).then_with(|| break_tie(a, b)));
    if is_descending(call)?.unwrap_or(true) {
        items.reverse();
    }
    Ok(())
}

/// The direction asked for. Tasks call it `order`.
pub fn is_descending(call: &Call) -> Result<Option<bool>> {
    match call.text("direction").or(call.text("order")) {
        None => Ok(None),
        Some("asc") => Ok(Some(false)),
        Some("desc") => Ok(Some(true)),
        Some(other) => Err(ApiError::invalid(format!(
            "invalid direction {other:?}: expected asc or desc"
        ))),
    }
}
