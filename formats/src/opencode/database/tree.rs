//! Reads the rows of the `storage/` tree, where each is a file. Paths are built only from the names
//! of its files, never from their content.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use turnseal_core::RECORD_BYTES_MAX;

use super::layout::row_id;
use super::rows::{Row, Rows};
use crate::database::{Stamp, file_stamp};

pub(super) struct Tree {
    root: PathBuf,
    /// Each session's file, within the root.
    sessions: BTreeMap<String, (PathBuf, Metadata)>,
}

impl Tree {
    pub(super) fn open(root: &Path) -> io::Result<Self> {
        let mut tree = Self { root: root.to_owned(), sessions: BTreeMap::new() };
        let mut found = Vec::new();
        for project in tree.entries(Path::new("session"))? {
            let folder = Path::new("session").join(project.file_name());
            for (id, metadata) in tree.files(&folder)? {
                found.push((id.clone(), (folder.join(id + ".json"), metadata)));
            }
        }
        // A session that has moved to another project can have left its old file behind.
        found.sort_by_key(|(_, (_, metadata))| metadata.modified().ok());
        tree.sessions.extend(found);
        Ok(tree)
    }

    fn entries(&self, folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match fs::read_dir(self.root.join(folder)).and_then(Iterator::collect) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Vec::new()),
            listed => listed.map_err(|e| io::Error::other(format!("{}: {e}", folder.display()))),
        }
    }

    /// The rows in a folder, by id. A link is skipped, as it could lead to any file.
    fn files(&self, folder: &Path) -> io::Result<BTreeMap<String, Metadata>> {
        let row = |entry: &fs::DirEntry| {
            let id = row_id(&entry.path())?.to_owned();
            Some((id, entry.metadata().ok().filter(Metadata::is_file)?))
        };
        Ok(self.entries(folder)?.iter().filter_map(row).collect())
    }

    fn file(&self, session: &str, row: &Row) -> PathBuf {
        match row {
            Row::Session => self.sessions.get(session).map(|own| own.0.clone()).unwrap_or_default(),
            Row::Message(id) | Row::Whole(id) => {
                ["message", session, &format!("{id}.json")].iter().collect()
            }
            Row::Part(message, id) => ["part", message, &format!("{id}.json")].iter().collect(),
        }
    }
}

impl Rows for Tree {
    /// Sessions have no stamp, since a write to a message's or a part's file changes no other file
    /// or folder.
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>> {
        Ok(self.sessions.keys().map(|id| (id.clone(), None)).collect())
    }

    fn list(&self, session: &str) -> io::Result<Vec<(Row, Stamp)>> {
        let own = self.sessions.get(session).and_then(|(_, metadata)| file_stamp(metadata));
        let mut rows = vec![(Row::Session, own)];
        for (message, metadata) in self.files(&Path::new("message").join(session))? {
            for (id, metadata) in self.files(&Path::new("part").join(&message))? {
                rows.push((Row::Part(message.clone(), id), file_stamp(&metadata)));
            }
            rows.push((Row::Message(message), file_stamp(&metadata)));
        }
        Ok(rows)
    }

    fn read(&self, session: &str, row: &Row) -> io::Result<Vec<u8>> {
        let (file, mut bytes) = (File::open(self.root.join(self.file(session, row)))?, Vec::new());
        file.take(RECORD_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn place(&self, session: &str, row: &Row) -> String {
        self.file(session, row).display().to_string()
    }
}
