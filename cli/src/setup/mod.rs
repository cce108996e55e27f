//! Installs and removes the agent's hooks, and the user service that runs `turnseal watch`.

mod change;
mod client;
pub(crate) mod copy;
mod hooks;
mod json_text;
mod launchd;
pub(crate) mod plan;
mod program;
mod service;
pub(crate) mod state;
mod systemd;
pub(crate) mod target;
