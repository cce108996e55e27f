//! Tries whether a store's disk takes writes.

use super::FileBackend;
use crate::Result;
use crate::disk::File;

/// About what an append needs, when it also seals a chunk.
const TRIAL_BYTES: usize = 256 << 10;

impl FileBackend {
    /// Writes a file and removes it. A file system refuses the write itself when it is full, so
    /// nothing is synced.
    pub(super) fn check_writable(&self) -> Result<()> {
        // sled would keep the bytes for a while, and checks for room before any write.
        let bytes = if self.promises.multi_process { TRIAL_BYTES } else { 1 };
        let trial = File::new(&self.disk, "locks/trial");
        trial.write(&vec![0; bytes]).and(trial.remove())
    }
}
