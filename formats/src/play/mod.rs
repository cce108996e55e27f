//! Plays a recorded session in an agent's protocol, so that a host can be tested without the agent.
//!
//! Each turn's events become a [`Take`], which holds every text and call once. A [`StandIn`] plays
//! a [`Script`] of takes in one of the [`PROTOCOLS`], and answers its host. The caller supplies the
//! pipes and the clock.

mod acp;
mod calls;
mod claude;
mod codex_app;
mod codex_exec;
mod dialect;
mod opencode;
mod rpc;
mod script;
mod stage;
mod stand_in;
mod take;
#[cfg(test)]
mod tests;

use self::dialect::Dialect;
pub use self::script::Script;
pub use self::stand_in::{Next, StandIn};
pub use self::take::Take;

/// A protocol between an agent and its host.
#[derive(Clone, Copy, Debug)]
pub struct Protocol {
    /// Its name.
    pub name: &'static str,
    /// Other names for it.
    pub aliases: &'static [&'static str],
    /// Whether the agent can ask its host for permission.
    pub can_ask: bool,
    /// Takes the arguments that the host passed to the agent.
    dialect: fn(&[String]) -> Box<dyn Dialect>,
}

/// Every protocol that a session can be played in.
pub const PROTOCOLS: &[Protocol] = &[
    Protocol {
        name: "claude-code",
        aliases: &["claude", "stream-json", "claude-stream"],
        can_ask: true,
        dialect: |arguments| Box::new(claude::Claude::new(arguments)),
    },
    Protocol {
        name: "codex",
        aliases: &["codex-exec"],
        can_ask: false,
        dialect: |_| Box::<codex_exec::Exec>::default(),
    },
    Protocol {
        name: "codex-app-server",
        aliases: &[],
        can_ask: true,
        dialect: |_| Box::<codex_app::AppServer>::default(),
    },
    Protocol {
        name: "opencode",
        aliases: &["opencode-run"],
        can_ask: false,
        dialect: |_| Box::<opencode::Run>::default(),
    },
    Protocol { name: "acp", aliases: &[], can_ask: true, dialect: |_| Box::<acp::Acp>::default() },
];

impl Protocol {
    /// The protocol with this name or alias.
    pub fn named(name: &str) -> Option<Self> {
        PROTOCOLS.iter().find(|known| known.name == name || known.aliases.contains(&name)).copied()
    }
}
