//! A call as lines to paste into bash or zsh, with its input files made inline.
//!
//! A plugin chooses the values, and any line may be left out later. So values are masked before
//! they are quoted, and no line relies on an earlier one to be harmless.

use std::borrow::Cow;
use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use itertools::Itertools;
use text::secrets::redact;

use super::{Call, Drivers, Entry, EntryKind, Format, Op, Place, Route, Upload, local};
use crate::versions::Quirks;

/// A larger file is replaced by one of the same size, so that its line stays readable.
const MAX_INLINE_BYTES: usize = 1024;
/// Shrinking brings a tree well below this, and every call's lines go into the record.
const MAX_LISTED_ENTRIES: usize = 40;
/// A longer line is left out. Its case still replays.
const MAX_LINE_CHARS: usize = 16_000;
/// How much of a large text is repeated to stand in for it.
const SAMPLE_CHARS: usize = 60;

impl Call {
    /// Shell lines that do what this call does, input files included. The command comes last.
    pub fn shell_lines(&self) -> Vec<String> {
        self.shell_lines_for(&Quirks::default())
    }

    /// As [`Call::shell_lines`], without the options that a CLI with these quirks lacks.
    pub fn shell_lines_for(&self, quirks: &Quirks) -> Vec<String> {
        let pasteable = |line: String| match line.chars().count() {
            ..=MAX_LINE_CHARS => text::shell::masked(&line),
            _ => text::shell::left_out(&line),
        };
        self.masked()
            .lines(quirks)
            .into_iter()
            .map(pasteable)
            .collect()
    }

    /// Whether its shell lines make the very same call, with the very same files.
    pub fn is_pasted_exactly(&self) -> bool {
        // A verdict reads JSON, and a script has the reader's own profile.
        if self.drivers() != Drivers::All || self.get("profile").is_some() {
            return false;
        }
        let masked = self.masked();
        let is_kept = |entry: &Entry| {
            stand_in_notice(entry).is_none()
                && matches!(
                    redact(&String::from_utf8_lossy(&entry.content)),
                    Cow::Borrowed(_)
                )
        };
        masked.values == self.values
            && masked.entries == self.entries
            && self.entries.len() <= MAX_LISTED_ENTRIES
            && self.entries.iter().all(is_kept)
            && self.check().is_ok()
            && self.shell_lines() == self.lines(&Quirks::default())
    }

    fn masked(&self) -> Call {
        let mut call = self.clone();
        let values = call.values.iter_mut().map(|(_, value)| value);
        for text in values.chain(call.entries.iter_mut().map(|entry| &mut entry.path)) {
            *text = redact(text).into_owned();
        }
        call
    }

    fn lines(&self, quirks: &Quirks) -> Vec<String> {
        let mut lines = match self.check() {
            Ok(()) => self.input_lines(),
            // Pasting such a call could write outside the working folder.
            Err(_) => return vec![format!(": A call of {} that cannot be pasted", self.op)],
        };
        let params = self.op.spec().params.iter();
        let unshown = params.filter(|it| {
            it.place == Place::Caller && !it.name.starts_with("stdin") && it.name != "as-text"
        });
        lines.extend(unshown.filter_map(|it| {
            Some(format!(
                "# The next call was made with {} = {}",
                it.name,
                quote(self.get(it.name)?)
            ))
        }));
        let mut command = String::new();
        if matches!(
            self.op.spec().route,
            Route::DefaultRegion | Route::SandboxInOrg
        ) {
            command = format!("AGENTUITY_REGION={} ", quote(&self.region));
        }
        if self.upload() == Upload::Build {
            command.push_str("GIT_DIR=/dev/null ");
        }
        command.push_str("agentuity");
        for argument in self.argv(quirks) {
            command.push(' ');
            command.push_str(&quote_argument(&argument));
        }
        if self.op.spec().reads_stdin {
            command.push_str(&self.input_redirection());
        }
        if self.op == Op::Fetch {
            command = format!(r#"curl -s -- "$({command} | jq -r .url)""#);
        }
        lines.push(command);
        lines
    }

    fn input_redirection(&self) -> String {
        let silence = self
            .wait("stdin-after")
            .map(|it| format!("sleep {}", it.as_secs_f64()));
        let text = self
            .get("stdin")
            .map(|it| format!("printf %s {}", quote(it)));
        match silence.into_iter().chain(text).join("; ") {
            none if none.is_empty() => " </dev/null".to_owned(),
            feed => format!(" < <({feed})"),
        }
    }

    fn input_lines(&self) -> Vec<String> {
        let listed = &self.entries[..self.entries.len().min(MAX_LISTED_ENTRIES)];
        let mut lines = listed
            .iter()
            .filter_map(stand_in_notice)
            .unique()
            .collect_vec();
        if let Some(left_out @ 1..) = self.entries.len().checked_sub(MAX_LISTED_ENTRIES) {
            lines.push(format!("# {left_out} more entries are left out"));
        }
        let files = listed.iter().map(|entry| &entry.content);
        match self.upload() {
            Upload::Nothing => {}
            Upload::File => lines.extend(files.map(|content| write_file(local::FILE, content))),
            Upload::InitialFiles => lines.extend(
                (files.enumerate()).map(|(index, it)| write_file(&local::initial_file(index), it)),
            ),
            Upload::Tree => lines.push(make_tree(listed)),
            Upload::Build => lines.extend([
                make_tree(listed),
                format!(
                    "printf %s {} > {}",
                    quote(&self.build_file()),
                    local::BUILD_FILE
                ),
            ]),
            Upload::Archive(format) => lines.extend([make_tree(listed), pack_tree(format)]),
        }
        lines
    }
}

/// One line that starts from nothing, so that it never writes through an earlier tree's link.
fn make_tree(entries: &[Entry]) -> String {
    let tree = local::TREE;
    let place = |path: &str| quote(&format!("{tree}/{path}"));
    let folders = entries.iter().filter_map(|entry| match entry.kind {
        EntryKind::Directory => Some(entry.path.as_str()),
        _ => entry.ancestors().last(),
    });
    let folders = [tree.to_owned()]
        .into_iter()
        .chain(folders.unique().map(place))
        .join(" ");
    let mut commands = vec![format!("rm -rf {tree} && mkdir -p {folders}")];
    // Links come last: on a disk that ignores case, a file `A` would be written through a link `a`.
    for entry in entries
        .iter()
        .sorted_by_key(|entry| entry.kind == EntryKind::Symlink)
    {
        let path = place(&entry.path);
        let usual_mode = match entry.kind {
            EntryKind::File => {
                commands.push(write_file(&path, &entry.content));
                0o644
            }
            EntryKind::Directory => 0o755,
            EntryKind::Symlink => {
                let target = quote(&redact(&String::from_utf8_lossy(&entry.content)));
                commands.push(format!("ln -sn -- {target} {path}"));
                continue;
            }
        };
        if entry.staged_mode() != usual_mode {
            commands.push(format!("chmod {:o} {path}", entry.staged_mode()));
        }
    }
    commands.join(" && ")
}

fn pack_tree(format: Format) -> String {
    let (tree, archive) = (local::TREE, local::archive(format));
    match format {
        Format::TarGz => format!("tar -czf {archive} -C {tree} ."),
        Format::Zip => format!("rm -f {archive} && (cd {tree} && zip -qry ../{archive} .)"),
    }
}

fn stand_in_notice(entry: &Entry) -> Option<String> {
    let size = entry.content.len();
    (size > MAX_INLINE_BYTES
        && !entry
            .content
            .iter()
            .all_equal_value()
            .is_ok_and(|byte| *byte == 0 || byte.is_ascii_alphanumeric()))
    .then(|| {
        format!(
            "# Similar data stands in for a file of {size} bytes. A replay has the exact content"
        )
    })
}

/// `path` is already quoted.
fn write_file(path: &str, content: &[u8]) -> String {
    let size = content.len();
    let is_inline = size <= MAX_INLINE_BYTES;
    let head = &content[..size.min(MAX_INLINE_BYTES)];
    let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // The head of a large text can end within a character.
    let slack = if is_inline { 0 } else { 3 };
    let is_text = text.len() + slack >= head.len() && !text.contains('\0');
    let source = match (is_inline, is_text) {
        (false, true) if content[0].is_ascii_alphanumeric() && content.iter().all_equal() => {
            format!(
                "head -c {size} /dev/zero | tr '\\0' {}",
                char::from(content[0])
            )
        }
        (true, true) => format!("printf %s {}", quote(&redact(text))),
        (true, false) => format!("echo {} | base64 -d", BASE64.encode(content)),
        (false, true) => {
            let sample = quote(&redact(text).chars().take(SAMPLE_CHARS).collect::<String>());
            format!("while printf %s {sample}; do :; done 2>/dev/null | head -c {size}")
        }
        (false, false) if head.iter().all(|&byte| byte == 0) => format!("head -c {size} /dev/zero"),
        (false, false) => format!("head -c {size} /dev/urandom"),
    };
    format!("{source} > {path}")
}

/// Leaves the name of an option outside the quotes, where it is easier to read.
fn quote_argument(argument: &str) -> String {
    match argument.split_once('=') {
        Some((name, value)) if name.starts_with("--") && is_bare(name) => {
            format!("{name}={}", quote(value))
        }
        _ => quote(argument),
    }
}

/// One shell word, on one line, with nothing in it that a terminal would act on or hide.
pub fn quote(text: &str) -> String {
    if is_bare(text) {
        return text.to_owned();
    }
    // A CI system takes `##[` for a command, wherever it is in a line of the log.
    let escapes_hashes = text.contains("##");
    if !escapes_hashes && !text.chars().any(is_invisible) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let mut word = String::from("$'");
    for character in text.chars() {
        match character {
            '\n' => word.push_str(r"\n"),
            '\t' => word.push_str(r"\t"),
            '\\' => word.push_str(r"\\"),
            '#' if escapes_hashes => word.push_str(r"\x23"),
            // History expansion loses track of the quotes at a `\'`.
            _ if character == '\'' || is_invisible(character) => {
                for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                    let _ = write!(word, r"\x{byte:02x}");
                }
            }
            _ => word.push(character),
        }
    }
    word + "'"
}

fn is_bare(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:,+@%=".contains(&byte);
    !text.is_empty() && !text.starts_with('=') && !text.contains(":=") && text.bytes().all(is_plain)
}

/// Control characters, unusual spaces and line breaks, and zero-width or direction marks.
fn is_invisible(character: char) -> bool {
    character.is_control()
        || text::is_hidden(character)
        || (character.is_whitespace() && character != ' ')
        || matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
        )
}
