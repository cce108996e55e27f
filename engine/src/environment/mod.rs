//! Preparing the checkouts that a session works in.

mod git;
mod markers;
mod prepare;
mod sandbox;

pub use turnseal_core::environment::*;

pub use self::markers::{Gates, Markers};
pub use self::prepare::{RepositorySpec, Workspace};
pub use self::sandbox::{Local, Ran, Sandbox, Workdir};
