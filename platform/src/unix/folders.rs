//! The user's folders on Unix.

pub use dirs::{cache_dir, data_local_dir, home_dir, preference_dir, runtime_dir};
