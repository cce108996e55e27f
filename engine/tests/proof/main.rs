//! What a store survives and what it proves. All secrets here are made up.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod bundles;
mod checkpoints;
mod copies;
mod database;
mod erase;
mod erasures;
mod family;
mod forgery;
mod golden;
mod index;
mod keys;
mod repair;
mod reports;
mod simulation;
mod sources;
mod support;
mod team;
mod transit;
mod versions;
