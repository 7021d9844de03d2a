//! Tries many kinds of input at the cost of one, as long as all is well.

use fuzz_host_sdk::{check, draw, generate};

/// Enough of a value to tell it from the others.
const SHOWN_CHARS: usize = 20;

/// Tests all the kinds in one go. Only if that fails does it test none of them, to rule out a bug
/// that is not about the input, and then each alone. A check can have one such group.
pub fn together_or_apart<T: Clone>(kinds: &[(impl AsRef<str>, T)], mut test: impl FnMut(&[T])) {
    let together = || {
        let all = kinds.iter().filter_map(|(_, it)| draw::part(|| it.clone()));
        test(&all.collect::<Vec<_>>());
    };
    if check::input("all kinds at once", together).is_none() {
        test(&[]);
        for (kind, it) in kinds {
            check::input(kind.as_ref(), || test(std::slice::from_ref(it)));
        }
    }
}

/// Makes each text a kind of its own.
pub fn each_its_own(texts: Vec<String>) -> Vec<(String, String)> {
    let named = |text: String| {
        (
            format!("{:?}", text.chars().take(SHOWN_CHARS).collect::<String>()),
            text,
        )
    };
    texts.into_iter().map(named).collect()
}

/// Every kind of hard value for a variable or an argument.
pub fn hard_values() -> Vec<(String, String)> {
    let kinds = generate::value_kinds()
        .into_iter()
        .map(|(kind, value)| (kind.to_owned(), value));
    kinds.chain(each_its_own(generate::odd_values())).collect()
}
