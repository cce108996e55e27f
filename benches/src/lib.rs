//! What the benchmarks share.

mod appends;
mod home;
mod measure;
mod tools;

use std::path::{Path, PathBuf};
use std::process::Child;

use walkdir::WalkDir;

pub use self::appends::{DELTA, appends_a_second, insert, sqlite};
pub use self::home::{NEEDLE, generate};
pub use self::measure::{Cost, Scratch};
pub use self::tools::{Tools, isolated};

/// A process that ends with the benchmark.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Every file below `folder`, with its size.
pub fn files(folder: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    let entries =
        WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    entries.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?.len())))
}

/// Compiles the README's Rust, from a crate that is not packaged apart from it.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
