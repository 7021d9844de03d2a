//! A call as lines to paste into bash or zsh, with its input files made inline.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use itertools::Itertools;

use super::{Call, Entry, EntryKind, Format, Route, Upload, local};
use crate::versions::Quirks;

/// A larger file is replaced by one of the same size, so that its line stays readable.
const MAX_INLINE_BYTES: usize = 1024;
/// Shrinking brings a tree well below this, and every call's lines go into the record.
const MAX_LISTED_ENTRIES: usize = 40;
/// How much of a large text is repeated to stand in for it.
const SAMPLE_CHARS: usize = 60;

impl Call {
    /// Shell lines that do what this call does, input files included. The command comes last.
    pub fn shell_lines(&self) -> Vec<String> {
        self.shell_lines_for(&Quirks::default())
    }

    /// As [`Call::shell_lines`], without the options that a CLI with these quirks lacks.
    pub fn shell_lines_for(&self, quirks: &Quirks) -> Vec<String> {
        let mut lines = match self.check() {
            Ok(()) => self.input_lines(),
            // Pasting such a call could write outside the working folder.
            Err(_) => return vec![format!("# A call of `{}` that was not sent", self.op)],
        };
        let mut command = String::new();
        if matches!(
            self.op.spec().route,
            Route::DefaultRegion | Route::SandboxInOrg
        ) {
            command = format!("AGENTUITY_REGION={} ", quote(&self.region));
        }
        command.push_str("agentuity");
        for argument in self.argv(quirks) {
            command.push(' ');
            command.push_str(&quote_argument(&argument));
        }
        if self.op.spec().reads_stdin {
            command.push_str(" </dev/null");
        }
        lines.push(command);
        lines
    }

    fn input_lines(&self) -> Vec<String> {
        let listed = self.entries.iter().take(MAX_LISTED_ENTRIES);
        let mut lines: Vec<String> = match self.upload() {
            Upload::Nothing => Vec::new(),
            Upload::File => listed
                .flat_map(|entry| file_lines(local::FILE, &entry.content))
                .collect(),
            Upload::InitialFiles => listed
                .enumerate()
                .flat_map(|(index, entry)| file_lines(&local::initial_file(index), &entry.content))
                .collect(),
            Upload::Tree | Upload::Archive(_) => tree_lines(&listed.collect_vec()),
        };
        if let Some(left_out @ 1..) = self.entries.len().checked_sub(MAX_LISTED_ENTRIES) {
            lines.push(format!("# {left_out} more entries are left out"));
        }
        if let Upload::Archive(format) = self.upload() {
            let (tree, archive) = (local::TREE, local::archive(format));
            lines.push(match format {
                Format::TarGz => format!("tar -czf {archive} -C {tree} ."),
                Format::Zip => format!("rm -f {archive} && (cd {tree} && zip -qry ../{archive} .)"),
            });
        }
        lines
    }
}

fn tree_lines(entries: &[&Entry]) -> Vec<String> {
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
    let mut lines = vec![format!("rm -rf {tree} && mkdir -p {folders}")];
    // Links come last: on a disk that ignores case, a file `A` would be written through a link `a`.
    for entry in entries
        .iter()
        .sorted_by_key(|entry| entry.kind == EntryKind::Symlink)
    {
        let path = place(&entry.path);
        let usual_mode = match entry.kind {
            EntryKind::File => {
                lines.extend(file_lines(&path, &entry.content));
                0o644
            }
            EntryKind::Directory => 0o755,
            EntryKind::Symlink => {
                let target = quote(&String::from_utf8_lossy(&entry.content));
                lines.push(format!("ln -sn -- {target} {path}"));
                continue;
            }
        };
        if entry.staged_mode() != usual_mode {
            lines.push(format!("chmod {:o} {path}", entry.staged_mode()));
        }
    }
    lines
}

/// `path` is already quoted.
fn file_lines(path: &str, content: &[u8]) -> Vec<String> {
    let size = content.len();
    let head = &content[..size.min(MAX_INLINE_BYTES)];
    let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // The head of a large text can end within a character.
    let slack = if size > MAX_INLINE_BYTES { 3 } else { 0 };
    let is_text = text.len() + slack >= head.len() && !text.contains('\0');
    if size <= MAX_INLINE_BYTES {
        return vec![if is_text {
            format!("printf %s {} > {path}", quote(text))
        } else {
            format!("echo {} | base64 -d > {path}", BASE64.encode(content))
        }];
    }
    let (shape, source) = if is_text {
        let sample: String = text.chars().take(SAMPLE_CHARS).collect();
        let repeated = format!("while printf %s {}; do :; done", quote(&sample));
        ("text", format!("{repeated} 2>/dev/null | head -c {size}"))
    } else if head.iter().all(|&byte| byte == 0) {
        ("zeros", format!("head -c {size} /dev/zero"))
    } else {
        ("binary data", format!("head -c {size} /dev/urandom"))
    };
    vec![
        format!(
            "# The next line stands in for {size} bytes of {shape}; a replay has the exact content"
        ),
        format!("{source} > {path}"),
    ]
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
    if !text.chars().any(is_invisible) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let mut word = String::from("$'");
    for character in text.chars() {
        match character {
            '\n' => word.push_str(r"\n"),
            '\t' => word.push_str(r"\t"),
            '\\' => word.push_str(r"\\"),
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
        || (character.is_whitespace() && character != ' ')
        || matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
        )
}
