//! Stored forms of other programs, which a host can import and export.

pub(crate) mod bdk;
