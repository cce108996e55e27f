//! A store's signing key: where it is kept, what it has signed, and which signatures make an
//! amendment valid.

pub(crate) mod folder;
pub(crate) mod keyring;
pub(crate) mod signing;
pub(super) mod statement;
pub(crate) mod statements;
pub(crate) mod trust;
