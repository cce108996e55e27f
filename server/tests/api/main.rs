//! The HTTP API, through real sockets.

#![cfg(test)]

mod access;
mod appends;
mod host;
mod masking;
mod races;
mod reads;
mod stalls;
mod streams;
mod support;
mod team;
