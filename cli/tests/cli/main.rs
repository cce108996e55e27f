//! The binary, as people run it.
#![allow(clippy::unwrap_used)]

mod damage;
mod disks;
mod kills;
mod live;
mod play;
mod proof;
mod record;
mod sessions;
mod setup;
mod support;
