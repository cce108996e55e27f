//! The binary, as people run it.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod agents;
mod audit;
mod changes;
mod coverage;
mod damage;
mod dense;
mod disks;
mod erasing;
mod exports;
mod fleet;
mod host;
mod kills;
mod live;
mod masking;
mod mcp;
mod play;
mod proof;
mod queries;
mod readme;
mod record;
mod repository;
mod review;
mod sessions;
mod settings;
mod setup;
mod status;
mod support;
mod team;
mod transfers;
mod usage;
mod welcome;
