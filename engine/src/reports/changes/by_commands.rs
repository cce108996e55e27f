//! Noting in a diff the files that commands changed. Their new text is not recorded.

use turnseal_core::{ChangeKind, ItemStatus, path};
use turnseal_projections::Touch;

use super::draft::Caveat;
use super::file_diff::FileDiff;
use crate::reports::activity::FileRow;

/// Notes each change in `files`. The changes are in order, each with its path from the root.
pub(super) fn note(files: &mut Vec<FileDiff>, changes: Vec<(String, FileRow)>) {
    for (path, FileRow { place, change, status, .. }) in changes {
        let is_gone = matches!(change, Touch::Delete | Touch::MoveFrom);
        let mut is_known = false;
        files.retain_mut(|file| {
            if file.path != path && !(is_gone && path::below(&path, &file.path).is_some()) {
                return true;
            }
            is_known = true;
            let is_later = |edit: &crate::read::Place| (edit.at, edit.seq) > (place.at, place.seq);
            if file.edits.last().is_some_and(is_later) {
                let is_news =
                    file.patch.is_some() && !file.caveats.contains(&Caveat::ChangedBefore);
                file.caveats.extend(is_news.then_some(Caveat::ChangedBefore));
                return true;
            }
            let was_made =
                file.patch.is_some() && file.change == ChangeKind::Add && file.caveats.is_empty();
            (file.patch, file.added, file.removed) = (None, 0, 0);
            file.caveats = vec![Caveat::ByCommand];
            file.change = if is_gone { ChangeKind::Delete } else { file.change };
            file.edits.push(place.clone());
            !(was_made && is_gone && status == ItemStatus::Completed)
        });
        if !is_known {
            let change = match change {
                Touch::Add | Touch::MoveTo => ChangeKind::Add,
                Touch::Update => ChangeKind::Update,
                Touch::Delete | Touch::MoveFrom => ChangeKind::Delete,
            };
            let (caveats, edits) = (vec![Caveat::ByCommand], vec![place]);
            let (moved_from, patch, added, removed) = (None, None, 0, 0);
            files.push(FileDiff {
                path,
                moved_from,
                change,
                patch,
                added,
                removed,
                caveats,
                edits,
            });
        }
    }
}
