//! What a plugin may use: the `[limits]` table of the configuration.
//!
//! Each default is well above what honest plugins need, and together they keep the host under
//! 512 MB. docs/security.md lists them for users.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// Each limit holds for one step, or one listing of a plugin's actions, unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// All of the plugin's linear memories together.
    pub memory: ByteSize,
    /// What the host keeps for the plugin at one time: commands, uploads and replies.
    pub held_bytes: ByteSize,
    /// The elements of all tables together.
    pub table_elements: usize,
    /// Commands, replies and WASI resources that are open at one time.
    pub handles: usize,
    pub stack: ByteSize,
    /// Time spent computing, as opposed to waiting.
    #[serde(with = "humantime_serde")]
    pub cpu_time: Duration,
    #[serde(with = "humantime_serde")]
    pub wall_time: Duration,
    /// Takes the place of `wall_time` while a plugin starts up and lists its actions.
    #[serde(with = "humantime_serde")]
    pub list_time: Duration,
    pub commands: usize,
    /// Commands that run at one time. Further ones wait their turn.
    pub overlapping_commands: usize,
    /// How long a command may take beyond its own `timeout`.
    #[serde(with = "humantime_serde")]
    pub command_time: Duration,
    /// Draws, spans and features.
    pub draws: usize,
    pub assertions: usize,
    /// Notes and suggestions.
    pub remarks: usize,
    /// What the plugin prints.
    pub log_bytes: ByteSize,
    /// One command's output.
    pub output_bytes: ByteSize,
    /// One command's upload or download, and one draw of bytes or text.
    pub file_bytes: ByteSize,
    /// The files, folders and links of one upload.
    pub entries: usize,
    /// All that passes between the plugin and the host, which bounds the record too.
    pub traffic_bytes: ByteSize,
    /// Sandboxes that the step creates.
    pub sandboxes: usize,
    /// Snapshots that the step creates.
    pub snapshots: usize,
    /// The size of a `.wasm` file.
    pub plugin_bytes: ByteSize,
    /// For one `.wasm` file.
    #[serde(with = "humantime_serde")]
    pub compile_time: Duration,
    /// For one `.wasm` file, in the process that compiles it.
    pub compile_memory: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            // A Python plugin starts with about a fifth of this.
            memory: ByteSize::mib(128),
            // A reply of the largest size, which is held both as text and as JSON, and an upload.
            held_bytes: ByteSize::mib(64),
            table_elements: 100_000,
            handles: 1_000,
            stack: ByteSize::mib(1),
            cpu_time: Duration::from_secs(10),
            // Twice the slowest action, and below the 20 minutes that a sandbox may be used for.
            wall_time: Duration::from_secs(15 * 60),
            list_time: Duration::from_secs(10),
            commands: 1_000,
            // Each is a CLI process of 120 MB.
            overlapping_commands: 3,
            // The CLI retries for 35 s by itself.
            command_time: Duration::from_secs(60),
            draws: 100_000,
            assertions: 100_000,
            remarks: 100,
            log_bytes: ByteSize::mib(1),
            output_bytes: ByteSize::mib(16),
            file_bytes: ByteSize::mib(16),
            entries: 2_000,
            traffic_bytes: ByteSize::mib(256),
            // A run may use 16 sandboxes in all.
            sandboxes: 4,
            snapshots: 4,
            // A Python plugin is 18 MB.
            plugin_bytes: ByteSize::mib(48),
            compile_time: Duration::from_secs(120),
            compile_memory: ByteSize::mib(448),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_documented_table_has_every_limit_and_its_default() {
        let page = include_str!("../../../docs/security.md");
        let section = page
            .split("\n## ")
            .find(|section| section.starts_with("Limits"))
            .unwrap();
        let rows = section
            .lines()
            .filter_map(|line| line.strip_prefix("| `")?.split(" | ").next_tuple());
        let documented: toml::Table = rows
            .map(|(key, value)| {
                (
                    key.replace('`', ""),
                    value.parse::<i64>().map_or(value.into(), Into::into),
                )
            })
            .collect();
        assert_eq!(
            documented.len(),
            toml::Table::try_from(Limits::default()).unwrap().len()
        );
        assert_eq!(documented.try_into(), Ok(Limits::default()));
    }
}
