//! Recording agents as they run: the work behind `record`, `hook` and `watch`.

pub(crate) mod agent;
pub(crate) mod hooks;
pub(crate) mod outage;
pub(crate) mod pump;
pub(crate) mod pushing;
pub(crate) mod reconnection;
pub(crate) mod sweeper;
pub(crate) mod watch;
