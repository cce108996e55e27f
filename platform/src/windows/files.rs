//! Files on Windows, where they inherit their folder's permissions.

use std::fs::{self, DirEntry, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use windows_permissions::constants::{SeObjectType, SecurityInformation};
use windows_permissions::utilities::current_process_sid;
use windows_permissions::wrappers::{ConvertSidToStringSid, SetNamedSecurityInfo};
use windows_permissions::{LocalBox, SecurityDescriptor};

use crate::FileInfo;
use crate::paths::verbatim;

const INVALID_FUNCTION: i32 = 1;
const ACCESS_DENIED: i32 = 5;
const SHARING_VIOLATION: i32 = 32;
const NOT_SUPPORTED: i32 = 50;
const INVALID_PARAMETER: i32 = 87;
const DELETE_PENDING: i32 = 303;

/// The flag without which a folder cannot be opened.
const BACKUP_SEMANTICS: u32 = 0x0200_0000;
const OPEN_REPARSE_POINT: u32 = 0x0020_0000;

/// Pauses double up to this, and so add up to about twice as much.
const PAUSE_MAX: Duration = Duration::from_millis(256);

impl FileInfo {
    /// Of an open file.
    pub fn of(file: &File) -> io::Result<Self> {
        let (metadata, more) = (file.metadata()?, winapi_util::file::information(file)?);
        // NTFS gives a file the creation time of the one that it replaces, but never its number.
        let identity = match more.file_index() {
            0 => more.creation_time().unwrap_or(0),
            index => index ^ more.volume_serial_number().rotate_left(32),
        };
        Ok(Self {
            metadata,
            inode: more.file_index(),
            identity,
            link_count: more.number_of_links(),
        })
    }

    /// Of what `path` leads to.
    pub fn at(path: &Path) -> io::Result<Self> {
        Self::open(path, BACKUP_SEMANTICS)
    }

    /// Of `path` itself, even if it is a link.
    pub fn at_link(path: &Path) -> io::Result<Self> {
        Self::open(path, BACKUP_SEMANTICS | OPEN_REPARSE_POINT)
    }

    /// Of an entry in a folder.
    pub fn of_entry(entry: &DirEntry) -> io::Result<Self> {
        Self::at_link(&entry.path())
    }

    fn open(path: &Path, flags: u32) -> io::Result<Self> {
        Self::of(&patiently(|| File::options().access_mode(0).custom_flags(flags).open(path))?)
    }
}

/// Runs a file operation, again for a moment if the system refuses it because of another program.
pub fn patiently<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut waits_for = waiting();
    loop {
        match operation() {
            Err(error) if waits_for(&error) => {}
            result => return result,
        }
    }
}

/// A function that pauses and returns true, while an error may yet pass. Virus scanners and indexers
/// hold new files open, and access to a file is denied while it is being removed or replaced.
pub(crate) fn waiting() -> impl FnMut(&io::Error) -> bool {
    let mut pause = Duration::from_millis(1);
    move |error| {
        let may_pass = pause <= PAUSE_MAX
            && matches!(
                error.raw_os_error(),
                Some(ACCESS_DENIED | SHARING_VIOLATION | DELETE_PENDING)
            );
        if may_pass {
            std::thread::sleep(pause);
            pause *= 2;
        }
        may_pass
    }
}

/// Opens a file so that it can be synced.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    patiently(|| File::options().write(true).open(path))
}

/// A file's metadata, given what its folder's listing says.
pub fn up_to_date(listed: Metadata, path: &Path) -> Metadata {
    // A listing keeps a file's old length and time for as long as its writer has it open.
    path.metadata().unwrap_or(listed)
}

/// Options that create a file for its owner alone, if its folder is private.
pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

/// Gives a file or folder the permissions of a profile: for this user, the system and administrators.
pub fn make_private(path: &Path) -> io::Result<()> {
    let user = ConvertSidToStringSid(&*current_process_sid()?)?;
    let inherited = if path.is_dir() { "OICI" } else { "" };
    let entries =
        [&*user.to_string_lossy(), "SY", "BA"].map(|who| format!("(A;{inherited};FA;;;{who})"));
    let allowed: LocalBox<SecurityDescriptor> = format!("D:P{}", entries.concat()).parse()?;
    let (kind, parts) = (
        SeObjectType::SE_FILE_OBJECT,
        SecurityInformation::Dacl | SecurityInformation::ProtectedDacl,
    );
    where_supported(SetNamedSecurityInfo(
        &verbatim(path),
        kind,
        parts,
        None,
        None,
        allowed.dacl(),
        None,
    ))
}

/// The permission bits of a file's group and of everyone else.
pub fn others_access(_metadata: &Metadata) -> u32 {
    0
}

/// A file's number on its disk, or 0 where only [`FileInfo`] tells it.
pub fn inode(_metadata: &Metadata) -> u64 {
    0
}

/// When anything about a file last changed, since the Unix epoch.
pub fn changed_at(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()
}

/// The number of a file's owner.
pub fn owner(_metadata: &Metadata) -> Option<u32> {
    None
}

/// Gives `file` the owner of `like`, if this process may.
pub fn copy_owner(_like: &Metadata, _file: &File) {}

/// Whether another process of this user's has the file open, as far as the system tells.
pub fn is_open_elsewhere(path: &Path) -> bool {
    let alone = OpenOptions::new().read(true).share_mode(0).open(path);
    alone.is_err_and(|error| error.raw_os_error() == Some(SHARING_VIOLATION))
}

/// A child's output as a file, which can be shared and duplicated.
pub fn file_of(pipe: std::process::ChildStdout) -> File {
    std::os::windows::io::OwnedHandle::from(pipe).into()
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    // A folder that stayed would be taken for private the next time.
    make_private(path).inspect_err(|_| drop(fs::remove_dir(path)))
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    let opened = File::options().write(true).custom_flags(BACKUP_SEMANTICS).open(folder);
    match opened.and_then(|folder| folder.sync_all()) {
        // It takes the right to write there, which few have for the root of a drive.
        Err(error) if matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION)) => {
            Ok(())
        }
        synced => where_supported(synced),
    }
}

/// FAT and some network drives have no permissions, and cannot sync a folder.
fn where_supported(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| match error.raw_os_error() {
        Some(INVALID_FUNCTION | NOT_SUPPORTED | INVALID_PARAMETER) => Ok(()),
        _ => Err(error),
    })
}
