//! Recognises and opens agents' databases on disk, by the schemas in the registry.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use turnseal_core::{SessionId, Source};

use crate::database::stamp::{Stamp, sqlite_stamp};
use crate::database::{OpenDatabase, Schema, Shape};
use crate::format::Format;
use crate::registry::FORMATS;

const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";
const PAGE_BYTES_MIN: u64 = 512;
/// What SQLite adds to a database's name for the files beside it.
const SIDE_ENDINGS: [&str; 3] = ["-wal", "-shm", "-journal"];

/// A file or folder that holds an agent's database.
#[derive(Clone, Copy)]
pub enum Container {
    /// A SQLite file. Only opening it shows whose it is, if anyone's.
    Sqlite,
    /// A folder of files.
    Folder(&'static Schema),
}

fn schemas() -> impl Iterator<Item = &'static Schema> {
    FORMATS.iter().flat_map(|format| format.databases)
}

fn has_magic(path: &Path) -> bool {
    let mut start = [0; SQLITE_MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *SQLITE_MAGIC
}

/// Whether import must neither read nor enter `path`, as with credentials. `is_named` says that the
/// user asked for this very path.
pub fn is_private(path: &Path, is_named: bool) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    match SIDE_ENDINGS.iter().find_map(|end| name.strip_suffix(end)) {
        Some(database) => has_magic(&path.with_file_name(database)),
        None => {
            !is_named && is_passed_over(path, name)
                || FORMATS.iter().any(|format| (format.is_private)(path, is_named))
        }
    }
}

/// Whether `path` is none of the wanted entries of a crowded folder.
fn is_passed_over(path: &Path, name: &str) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let mut names = bytes.rsplit(|byte| std::path::is_separator(char::from(*byte))).skip(1);
    let above: [_; 4] = std::array::from_fn(|_| names.next());
    let is_parent = |folder: &str| {
        let parts = folder.as_bytes().rsplit(|byte| *byte == b'/');
        parts.zip(above).all(|(part, own)| part == b"*" || Some(part) == own)
    };
    let mut folders = FORMATS.iter().flat_map(|format| format.crowded_folders);
    folders.any(|(folder, wanted)| is_parent(folder) && !wanted.contains(&name))
}

/// Whether a track holds a database's rows, and so is no copy of the file that it names.
pub fn is_row_track(source: &Source) -> bool {
    schemas().any(|schema| schema.agent == source.agent && schema.key == source.key)
}

impl Container {
    /// The container that a file of this many `bytes` is. The length spares most files a look inside.
    pub fn of_file(path: &Path, bytes: u64, is_named: bool) -> Option<Self> {
        let is_likely =
            is_named || bytes.is_multiple_of(PAGE_BYTES_MIN) || Self::has_usual_name(path);
        let is_side_file = || Format::side_file(&path.to_string_lossy()).is_some();
        (is_likely && !is_side_file() && has_magic(path)).then_some(Self::Sqlite)
    }

    /// The container that a folder is.
    pub fn of_folder(path: &Path) -> Option<Self> {
        let is_own = |schema: &&Schema| matches!(schema.shape, Shape::Folder { is_root, .. } if is_root(path));
        schemas().find(is_own).map(Self::Folder)
    }

    /// If `file` is a session's own file in a container: that container, its path and the session.
    pub fn around(file: &Path) -> Option<(Self, &Path, SessionId)> {
        schemas().find_map(|schema| {
            let Shape::Folder { root_of, .. } = schema.shape else { return None };
            root_of(file).map(|(root, id)| (Self::Folder(schema), root, schema.session_id(id)))
        })
    }

    /// Whether a file is named as some agent names its SQLite databases.
    pub fn has_usual_name(path: &Path) -> bool {
        schemas().any(|schema| matches!(schema.shape, Shape::Sqlite { has_usual_name, .. } if has_usual_name(path)))
    }

    /// The stamp of the whole container at `path`. A folder has none.
    pub fn stamp(self, path: &Path) -> Stamp {
        matches!(self, Self::Sqlite).then(|| sqlite_stamp(path))?
    }

    /// Opens the container at `path`. It blocks.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::InvalidData`] if the database is no agent's, [`io::ErrorKind::Unsupported`]
    /// if it is an unsupported agent's, or any other kind if it cannot be read.
    pub fn open(self, path: &Path) -> io::Result<(&'static Schema, Box<dyn OpenDatabase>)> {
        if matches!(self, Self::Sqlite) && !cfg!(feature = "sqlite") {
            let cause =
                "it is a SQLite database, and turnseal was built without the feature `sqlite`";
            return Err(io::Error::other(cause));
        }
        let mut owners = Vec::new();
        for schema in schemas() {
            match (self, &schema.shape) {
                (Self::Sqlite, Shape::Sqlite { owner, .. }) => owners.push(*owner),
                (Self::Folder(own), _) if own.code == schema.code => {}
                _ => continue,
            }
            if let Some(opened) = (schema.open)(path)? {
                return Ok((schema, opened));
            }
        }
        let cause =
            format!("not a session: it is a SQLite database, but not one of {}", owners.join(", "));
        Err(io::Error::new(io::ErrorKind::InvalidData, cause))
    }
}
