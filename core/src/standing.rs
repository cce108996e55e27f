//! Decides when to send an agent its standing instructions: at the start of a thread, and again
//! only if they have changed or a compaction may have dropped them.

use crate::js;

const SEPARATOR: &str = "\n\n---\n\n";
/// Tells a resumed thread that its core instructions have changed.
pub const CORE_NOTICE: &str =
    "These standing instructions replace all earlier ones, which are void.";
/// Tells a resumed thread that the instructions for its conversation have changed, or are withdrawn.
pub const CONVERSATION_NOTICE: &str =
    "All earlier instructions for this conversation are void. Any that follow replace them.";

/// What an agent is told once, rather than with each prompt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The instructions for every conversation.
    pub core: String,
    /// The instructions for this conversation.
    pub conversation: String,
}

/// The instructions that a thread is known to have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Held {
    /// The [`digest`] of its core instructions.
    pub core: Option<String>,
    /// The digest of its conversation's instructions, if it has any.
    pub conversation: Option<String>,
    /// How many times the thread had been compacted when this was recorded.
    pub compactions: Option<u64>,
}

/// Which files an agent can read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// Whether it can read the host's file system.
    pub host_files: bool,
    /// Whether the host has put the instructions in a file for it.
    pub instructions_file: bool,
}

/// Why a resumed thread is not trusted to hold its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// Its compactions could not be counted.
    CountUnknown,
    /// It has been compacted since.
    Compacted,
}

/// What to send before a turn's prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Briefing {
    /// The text; empty if nothing is due.
    pub lead: String,
    /// Whether the core, and the conversation's instructions, are due.
    pub due: (bool, bool),
    /// What the thread is trusted to hold before the turn.
    pub before: Held,
    /// What it holds once the turn has succeeded.
    pub after: Held,
    /// Why the instructions were sent again, if that deserves a warning.
    pub doubt: Option<Doubt>,
}

/// Identifies a text. White space around it is ignored, as it is not sent.
pub fn digest(text: &str) -> String {
    js::digest(js::trim(text)).chars().skip("sha256:".len()).take(24).collect()
}

impl Standing {
    /// Both parts as one text, as an instructions file holds them.
    pub fn joined(&self) -> String {
        match js::trim(&self.conversation) {
            "" => self.core.clone(),
            conversation if js::is_blank(&self.core) => conversation.to_owned(),
            conversation => [&self.core, SEPARATOR, conversation].concat(),
        }
    }

    /// Decides what to send. `stored` is what a resumed thread last had, and `compactions` how many
    /// times it has been compacted by now. An agent that has an instructions file, and no access to
    /// the host's files, is sent none.
    pub fn brief(
        &self,
        stored: Option<&Held>,
        compactions: Option<u64>,
        access: Access,
    ) -> Briefing {
        let is_in_file = access.instructions_file && !access.host_files;
        let compactions = if stored.is_some() { compactions } else { Some(0) };
        let before = stored
            .filter(|held| compactions.is_some() && held.compactions == compactions)
            .cloned()
            .unwrap_or_default();
        let core = Some(digest(&self.core));
        let conversation = (!js::is_blank(&self.conversation)).then(|| digest(&self.conversation));
        // A summary may have kept instructions that have since been withdrawn.
        let may_linger =
            conversation.is_none() && stored.is_some_and(|held| held.conversation.is_some());
        let due = (
            !is_in_file && core != before.core,
            !is_in_file && (conversation != before.conversation || may_linger),
        );
        let lead = match stored {
            None if is_in_file => String::new(),
            None => js::trim(&self.joined()).to_owned(),
            Some(held) => {
                let has_core = !js::is_blank(&self.core)
                    || held.core.as_ref().is_some_and(|held| Some(held) != core.as_ref());
                let parts = [
                    (due.0 && has_core, CORE_NOTICE, &self.core),
                    (due.1, CONVERSATION_NOTICE, &self.conversation),
                ];
                let due = parts.into_iter().filter(|(is_due, ..)| *is_due);
                due.map(|(_, notice, text)| paragraphs([notice, js::trim(text)]))
                    .collect::<Vec<_>>()
                    .join(SEPARATOR)
            }
        };
        let after = Held {
            core: if due.0 { core } else { before.core.clone() },
            conversation: if due.1 { conversation } else { before.conversation.clone() },
            compactions,
        };
        let doubt = stored.and_then(|held| match (compactions, held.compactions) {
            (None, _) => Some(Doubt::CountUnknown),
            (Some(now), then) => then.filter(|then| now > *then).map(|_| Doubt::Compacted),
        });
        Briefing { lead, due, before, after, doubt }
    }
}

impl Briefing {
    /// The turn's input: the lead, and then the text `blocks`, or `prompt` if those are blank.
    pub fn input(&self, blocks: &[String], prompt: &str) -> String {
        let body = blocks.join("\n\n");
        paragraphs([&self.lead, if js::is_blank(&body) { prompt } else { &body }])
    }
}

fn paragraphs(texts: [&str; 2]) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
