//! The label of an outage. Released records and cases have nothing else that tells one.

use std::sync::LazyLock;

use regex::Regex;

pub fn outage_label(status: u16, region: &str) -> String {
    format!("the service answers {status} to many commands in {region}")
}

pub fn is_outage_label(label: &str) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^the service answers \d+ to many commands in \S+$").expect("valid")
    });
    LABEL.is_match(label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_that_starts_with_the_same_words_is_no_outage() {
        assert!(is_outage_label(&outage_label(503, "usw")));
        assert!(!is_outage_label("the service answers within a second"));
    }
}
