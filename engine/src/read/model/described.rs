//! Completes a conversation with facts that only a file beside it has.

use std::collections::BTreeSet;

use turnseal_core::path;

use super::Model;
use super::channels::Folded;

impl Model {
    /// Where one file has the tokens and another the model, gives the responses that model, if
    /// there is only one.
    pub(super) fn name_model(&mut self, folded: &[Folded]) {
        let tracks = &self.overview.tracks;
        let is_split = tracks.iter().zip(folded).any(|(track, folded)| {
            !track.extent.is_conversation()
                && track.facts.models.len() + folded.usage.responses().len() > 0
        });
        let models = BTreeSet::from_iter(tracks.iter().flat_map(|track| &track.facts.models));
        if let Some(only) = models.first().filter(|_| is_split && models.len() == 1) {
            for response in &mut self.shared.responses {
                response.model.get_or_insert_with(|| (*only).clone());
            }
        }
    }

    /// Makes the paths of edits absolute where the conversation does not name its folder.
    pub(super) fn locate_edits(&mut self) {
        let descriptions =
            self.overview.tracks.iter().filter(|track| !track.extent.is_conversation());
        let Some(cwd) = descriptions.filter_map(|track| track.facts.cwd.as_deref()).next_back()
        else {
            return;
        };
        let edits = self.activity.0.iter_mut().flat_map(|actions| &mut actions.edits);
        for file in
            edits.flat_map(|edit| &mut edit.files).filter(|file| !path::is_absolute(&file.abs_path))
        {
            file.abs_path = path::expand(cwd, &file.path);
        }
    }
}
