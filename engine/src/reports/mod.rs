//! The reports, one in each module: activity, audit, diff and blame, search, usage and exports.

pub(crate) mod activity;
pub(crate) mod audit;
pub(crate) mod changes;
pub(crate) mod export;
pub(crate) mod play;
pub(crate) mod search;
pub(crate) mod troubles;
pub(crate) mod usage;
pub(crate) mod views;
