//! Auditing commands in order, as a verdict can depend on the folders that earlier ones made.

use std::collections::{HashMap, HashSet, VecDeque};

use turnseal_core::{ItemStatus, Seq, SessionId};
use turnseal_projections::{CommandRun, Edit, Touch};
use turnseal_shell::{OwnFolders, Script};

use super::Audit;
use crate::Result;
use crate::read::{Filter, Place};

impl Audit<'_> {
    pub(super) async fn commands(&mut self, filter: &Filter) -> Result<()> {
        let scope = self.scope;
        // A command that the filter hides may have made the folder that a later one deletes.
        let whole = Filter { since: None, path: None, ..filter.clone() };
        let name = |place: &Place| (place.session.clone(), place.seq, place.item.clone());
        let mut wanted = None;
        if filter.since.is_some() || filter.path.is_some() {
            let passing = scope.actions::<CommandRun>(filter).await?.rows;
            wanted = Some(passing.iter().map(|(place, _)| name(place)).collect::<HashSet<_>>());
        }
        let mut existing = HashMap::<SessionId, VecDeque<(Seq, String)>>::new();
        for (place, edit) in scope.actions::<Edit>(&whole).await?.rows {
            let changed = edit.files.into_iter().filter(|file| file.change == Touch::Update);
            let changed = changed.map(|file| (place.seq, file.abs_path));
            existing.entry(place.session.clone()).or_default().extend(changed);
        }

        let mut folders = HashMap::new();
        for (place, run) in scope.actions::<CommandRun>(&whole).await?.rows {
            let judge = self.judge(&place.session);
            let own = folders.entry(place.session.clone());
            let own = own.or_insert_with(|| OwnFolders::new(judge.workspace));
            if let Some(files) = existing.get_mut(&place.session) {
                let earlier = files.iter().take_while(|(seq, _)| *seq < place.seq).count();
                files.drain(..earlier).for_each(|(_, file)| own.note_existing(&file));
            }
            let cwd = scope.cwd_of(&place, &run);
            let script = Script::parse_in(&run.command, cwd, run.shell.as_deref());
            let found = judge.line(&run.command, &script, own);
            if run.action.status != ItemStatus::Completed {
                own.undo_line();
            }
            if wanted.as_ref().is_none_or(|wanted| wanted.contains(&name(&place))) {
                self.of_call(found, &place, &run.action, Some(run.by));
            }
        }
        Ok(())
    }
}
