//! Writing a file outside the store atomically, readable only by its owner.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// What to do about a file that is already there.
#[derive(Clone, Copy)]
pub(crate) enum Existing {
    Keep,
    Replace,
}

pub(crate) struct NewFile {
    path: PathBuf,
    pub(crate) writer: BufWriter<NamedTempFile>,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl NewFile {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let folder = folder_of(path);
        let created = turnseal_platform::create_private_dir(folder)
            .and_then(|()| turnseal_platform::private_draft_in(folder));
        Ok(Self {
            path: path.to_owned(),
            writer: BufWriter::new(created.map_err(Error::file(folder))?),
        })
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(Error::file(&self.path))
    }

    /// Flushes the temporary file, and returns its path.
    pub(crate) fn draft(&mut self) -> Result<&Path> {
        self.writer.flush().map_err(Error::file(&self.path))?;
        Ok(self.writer.get_ref().path())
    }

    /// Syncs the file and moves it to its path. Returns false if an existing file was kept.
    pub(crate) fn finish(self, existing: Existing) -> Result<bool> {
        let failed = Error::file(&self.path);
        let file = self.writer.into_inner().map_err(|error| failed(error.into_error()))?;
        file.as_file().sync_data().map_err(&failed)?;
        let named = match existing {
            Existing::Keep => turnseal_platform::place_new(file.into_temp_path(), &self.path)
                .map_err(|refusal| refusal.error),
            Existing::Replace => turnseal_platform::replace(file, &self.path).map(drop),
        };
        match named {
            Ok(()) => {
                turnseal_platform::sync_folder(folder_of(&self.path)).map(|()| true).map_err(failed)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(error) => Err(failed(error)),
        }
    }
}
