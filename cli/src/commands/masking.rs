//! Which commands get the exact text of sessions. Every other one reads them masked.

use anyhow::Result;

use super::{Command, Context};
use crate::config::RulesArgs;
use crate::output::mask_warnings_by;

impl Command {
    /// Sets the store to mask whatever the command reads from it, unless that is to be exact.
    pub(super) fn set_masking(&self, context: &mut Context) -> Result<()> {
        let rules = match self {
            Self::Export(args) => args.rules.load(),
            Self::Mcp(args) => args.rules.load(),
            _ => RulesArgs::usual().load(),
        };
        if let Ok(rules) = &rules {
            mask_warnings_by(rules);
        }
        if !context.no_mask && !self.is_exact(context) {
            context.store.masking = Some(rules?);
        }
        Ok(())
    }

    fn is_exact(&self, context: &Context) -> bool {
        use Command::*;
        match self {
            // These give back what was recorded.
            Diff(_) | Restore(_) | Backup(_) => true,
            Export(args) => args.is_exact(),
            // These store, prove or move records, and show no text of a session.
            Import(_) | Watch(_) | Record(_) | Hook | Witness | Sweep(_) | Append(_) => true,
            Verify(_) | Checkpoint(_) | Repair(_) | Bundle(_) | Push(_) | Pull(_) => true,
            // It masks what it quotes by itself.
            Erasures(_) => true,
            // These read no session.
            Schema | Key(_) | Setup(_) | Completions(_) | Man(_) => true,
            // `--json` does not reach their answers.
            Mcp(_) | Serve(_) => false,
            _ => context.json && context.out.rows.is_none(),
        }
    }
}
