//! Prints the results that several commands have in common.

pub(crate) mod coverage;
pub(crate) mod import;
pub(crate) mod sources;
pub(crate) mod verification;
