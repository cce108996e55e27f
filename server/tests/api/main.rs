//! The HTTP API, through real sockets.

#![cfg(test)]

mod access;
mod appends;
mod masking;
mod reads;
mod stalls;
mod streams;
mod support;
mod team;
