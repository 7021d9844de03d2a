//! Where people can look at a task.

use text::markdown::inline;

const TASK_URL: &str = "https://app.agentuity.com/services/task/";

/// Where a task is shown, if it is a task of Agentuity's real service. Other trackers get no link.
pub fn task_url(id: &str, local: bool) -> Option<String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    (!local && id.starts_with("task_") && id.chars().all(plain)).then(|| format!("{TASK_URL}{id}"))
}

/// A task's id in Markdown, linked where it has a [`task_url`].
pub fn task_link(id: &str, local: bool) -> String {
    match task_url(id, local) {
        Some(url) => format!("[{}]({url})", inline(id)),
        None => inline(id),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_id_of_the_real_service_is_linked() {
        assert_eq!(
            task_link("task_1", false),
            "[task_1](https://app.agentuity.com/services/task/task_1)"
        );
        assert_eq!(task_link("task_1", true), "task_1");
        assert_eq!(task_link("../x", false), "../x");
    }
}
