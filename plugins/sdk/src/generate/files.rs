//! File contents, modes and trees.

use std::ops::RangeInclusive;

use super::{NEARLY_ALWAYS, name, size, when};
use crate::{Entry, EntryKind, Tree, draw};

/// Keeps a whole tree small enough to write with one shell command.
const MAX_TREE_FILE_BYTES: usize = 300;

/// Bytes up to `max_len`, of a size and a kind that tend to break things.
pub fn content(max_len: usize) -> Vec<u8> {
    draw::span(|| content_of(size(max_len)))
}

/// Exactly `len` bytes: text, any bytes, mixed line endings, multi-byte text or mostly zeros.
pub fn content_of(len: usize) -> Vec<u8> {
    let alphabets = [
        (2, Some("abcdefgh \n")),
        (when("binary", 4), None),
        (when("line-breaks", 2), Some("a\r\n\t ")),
        (when("unicode", 2), Some("aé日😀\n")),
        (when("zeros", 1), Some("\0\0\0\0\0\0\0a")),
    ];
    // Longer content repeats after this many bytes. It is a prime, so that a service that mixes up
    // blocks of a power-of-two size still changes the content.
    const MAX_FRESH_BYTES: usize = 65_521;
    let fresh = len.min(MAX_FRESH_BYTES);
    let unit = draw::span(|| match draw::weighted(&alphabets) {
        Some(alphabet) => draw::text(alphabet, fresh..=fresh).into_bytes(),
        None => draw::bytes(fresh..=fresh),
    });
    let mut content = unit.repeat(len.div_ceil(fresh.max(1)));
    content.truncate(len);
    content
}

/// A few hundred bytes with nearly every hard case: a byte-order mark, all 256 values, every line
/// ending, broken UTF-8, and an end that trimming would change.
pub fn dense_content() -> Vec<u8> {
    let every_byte: Vec<u8> = (0..=255).collect();
    let parts: [&[u8]; 5] = [
        b"\xef\xbb\xbf",
        b"a\r\nb\n\nc\r",
        "é日😀".as_bytes(),
        b"\xfb\xff\xfe\xc3",
        &every_byte,
    ];
    draw::span(|| {
        let kept: Vec<&[u8]> = parts
            .into_iter()
            .filter(|_| draw::boolean(NEARLY_ALWAYS))
            .collect();
        let end: &[u8] = draw::pick(&[&b"z"[..], b"\n", b"\r\n", b"\0\0", b" \n\n"]);
        [&kept.concat(), end].concat()
    })
}

/// Permission bits that let the owner read and write a file.
pub fn file_mode() -> u32 {
    draw::pick(&[0o644, 0o755, 0o600, 0o700, 0o664, 0o750])
}

/// Permission bits that let the owner use a folder.
pub fn folder_mode() -> u32 {
    draw::pick(&[0o755, 0o700, 0o750, 0o775])
}

/// A tree of small files and folders with modes. A name that is drawn twice gives one entry.
pub fn tree(entries: RangeInclusive<usize>) -> Tree {
    let mut tree = Tree::new();
    draw::list(entries, || {
        let mut places = vec![String::new()];
        places.extend(
            tree.paths(EntryKind::Folder)
                .iter()
                .map(|folder| format!("{folder}/")),
        );
        let dot = draw::weighted(&[(4, ""), (when("dot-files", 2), ".")]);
        let path = format!("{}{dot}{}", draw::pick(&places), name());
        let entry = if draw::boolean(0.3) {
            Entry::folder().with_mode(folder_mode())
        } else {
            Entry::file(content(MAX_TREE_FILE_BYTES)).with_mode(file_mode())
        };
        tree.insert(&path, entry);
    });
    tree
}
