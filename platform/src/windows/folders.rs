//! The user's folders on Windows. The environment comes first, as it does for the agents.

use std::path::PathBuf;

pub use dirs::runtime_dir;

pub use self::{data_local_dir as cache_dir, data_local_dir as preference_dir};

/// The user's profile.
pub fn home_dir() -> Option<PathBuf> {
    named_by("USERPROFILE").or_else(dirs::home_dir)
}

/// The folder for data that stays on this machine.
pub fn data_local_dir() -> Option<PathBuf> {
    named_by("LOCALAPPDATA").or_else(dirs::data_local_dir)
}

fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
