//! Preparing the checkouts that a session works in.

mod git;
mod markers;
mod prepare;
mod remote;
mod sandbox;

pub use turnseal_core::environment::{Checkout, Layout, LayoutError, Link, Missing, Targets};

#[doc(hidden)]
pub use self::markers::{Gates, Markers};
pub use self::prepare::{RepositorySpec, Workspace};
#[doc(hidden)]
pub use self::sandbox::Workdir;
pub use self::sandbox::{Local, Ran, Sandbox};
