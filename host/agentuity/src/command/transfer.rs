//! The files that a call moves: their form, their local names, and what makes them safe to stage.

use std::collections::HashMap;

use strum::{Display, EnumString};

use super::{Call, Invalid, Transfer};

/// The local names that the CLI is given. They are fixed, so that no upload lands in its working
/// folder under a name that Bun would load, such as `.env` or `bunfig.toml`.
pub(crate) mod local {
    pub const FILE: &str = "fuzz-file";
    pub const TREE: &str = "fuzz-tree";
    pub const BUILD_FILE: &str = "fuzz-build.json";
    pub const DOWNLOADED_FILE: &str = "fuzz-download";
    pub const DOWNLOADED_TREE: &str = "fuzz-download-tree";

    pub fn archive(format: super::Format) -> String {
        format!("fuzz-archive.{format}")
    }

    pub fn initial_file(index: usize) -> String {
        format!("{FILE}-{index}")
    }
}

/// A file, folder or link, held in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative, with `/` between its parts.
    pub path: String,
    pub kind: EntryKind,
    pub mode: u32,
    /// A file's bytes, or a link's target.
    pub content: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum EntryKind {
    File,
    Directory,
    Symlink,
}

impl Entry {
    /// The mode of a staged copy, which its owner must be able to read and remove.
    pub(crate) fn staged_mode(&self) -> u32 {
        let needed = if self.kind == EntryKind::Directory {
            0o700
        } else {
            0o400
        };
        self.mode & 0o777 | needed
    }

    /// The folders above this entry, outermost first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &str> {
        self.path
            .match_indices('/')
            .map(|(end, _)| &self.path[..end])
    }

    /// Whether a link can only lead to a place within its tree. A `..` after a name is refused,
    /// since that name could itself be a link.
    fn stays_inside(&self) -> bool {
        let Ok(target) = str::from_utf8(&self.content) else {
            return false;
        };
        let ups = target.split('/').take_while(|&part| part == "..").count();
        !target.is_empty()
            && !target.starts_with('/')
            && ups <= self.ancestors().count()
            && target.split('/').skip(ups).all(|part| part != "..")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Format {
    #[strum(serialize = "tar.gz")]
    TarGz,
    #[strum(serialize = "zip")]
    Zip,
}

/// The form in which a call's entries reach the CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upload {
    Nothing,
    File,
    Tree,
    Archive(Format),
    /// Files that a new sandbox starts with.
    InitialFiles,
    /// A tree of files, and the build file beside it.
    Build,
}

/// The form in which the CLI leaves what it fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Download {
    Nothing,
    File,
    Tree,
    Archive(Format),
}

impl Call {
    pub fn upload(&self) -> Upload {
        match self.op.spec().transfer {
            Transfer::CopyIn if self.has("recursive") => Upload::Tree,
            Transfer::CopyIn => Upload::File,
            Transfer::ArchiveIn => Upload::Archive(self.format()),
            Transfer::InitialFiles => Upload::InitialFiles,
            Transfer::Build => Upload::Build,
            Transfer::Nothing | Transfer::CopyOut | Transfer::ArchiveOut => Upload::Nothing,
        }
    }

    /// Whether it has files for which the CLI has no flag.
    pub fn has_files_for_the_api(&self) -> bool {
        self.op.spec().api_takes_files && !self.entries.is_empty()
    }

    pub(crate) fn download(&self) -> Download {
        use Transfer::*;
        match self.op.spec().transfer {
            CopyOut if self.has("recursive") => Download::Tree,
            CopyOut => Download::File,
            ArchiveOut => Download::Archive(self.format()),
            Nothing | CopyIn | ArchiveIn | InitialFiles | Build => Download::Nothing,
        }
    }

    /// What a plain `fs cp out` gives. The service sends no mode.
    pub(crate) fn downloaded_file(&self, content: Vec<u8>) -> Entry {
        let path = self.get("path").unwrap_or_default();
        let name = path
            .rsplit('/')
            .next()
            .filter(|name| !matches!(*name, "" | "." | ".."));
        Entry {
            path: name.unwrap_or(local::DOWNLOADED_FILE).to_owned(),
            kind: EntryKind::File,
            mode: 0o644,
            content,
        }
    }

    pub(crate) fn format(&self) -> Format {
        match self.get("format") {
            Some("zip") => Format::Zip,
            _ => Format::TarGz,
        }
    }

    pub(super) fn check_entries(&self) -> Result<(), String> {
        let upload = if self.has_files_for_the_api() {
            Upload::InitialFiles
        } else {
            self.upload()
        };
        match (upload, self.entries.as_slice()) {
            (Upload::Nothing, []) => return Ok(()),
            (Upload::Nothing, _) => return Err(format!("`{}` uploads nothing", self.op)),
            (Upload::File, [entry]) if entry.kind == EntryKind::File => return Ok(()),
            (Upload::File, []) if self.invalid == Some(Invalid::MissingArgument) => return Ok(()),
            (Upload::File, _) => {
                return Err(format!(
                    "`{}` takes one file unless it is recursive",
                    self.op
                ));
            }
            _ => {}
        }
        let mut kinds = HashMap::new();
        for entry in &self.entries {
            if kinds.insert(entry.path.as_str(), entry.kind).is_some() {
                return Err(format!("the entry {:?} is given twice", entry.path));
            }
        }
        for entry in &self.entries {
            if let Some(flaw) = flaw(entry, upload, &kinds) {
                return Err(format!("the entry {:?} {flaw}", entry.path));
            }
        }
        Ok(())
    }
}

fn flaw(entry: &Entry, upload: Upload, kinds: &HashMap<&str, EntryKind>) -> Option<&'static str> {
    let path = &entry.path;
    let is_no_folder = |above| {
        kinds
            .get(above)
            .is_some_and(|&kind| kind != EntryKind::Directory)
    };
    if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Some("is not a plain relative path");
    }
    if entry.ancestors().any(is_no_folder) {
        return Some("lies beneath a file or a link");
    }
    match upload {
        Upload::InitialFiles if entry.kind != EntryKind::File => Some("is not a file"),
        Upload::Build if entry.kind == EntryKind::Symlink => {
            Some("is a link, which the CLI would follow")
        }
        Upload::InitialFiles if path.contains(':') => {
            Some("has a `:`, after which the CLI reads a local path")
        }
        Upload::Tree | Upload::Build if path.starts_with('@') => {
            Some("starts with `@`, which the CLI reads as the name of a local archive")
        }
        Upload::Tree | Upload::Build if path.contains('\\') => {
            Some("has a `\\`, which the CLI turns into `/` before it opens the local file")
        }
        Upload::Build
            if path
                .split('/')
                .any(|part| part.eq_ignore_ascii_case(".git")) =>
        {
            Some("is in `.git`, whose settings the CLI's `git` would obey")
        }
        Upload::Tree if entry.kind == EntryKind::Symlink && !entry.stays_inside() => {
            Some("is a link that could lead out of its tree")
        }
        _ => None,
    }
}
