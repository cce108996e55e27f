//! A quick import of what one transcript and the files beside it have gained.

use std::collections::HashMap;
use std::path::Path;

use super::candidate::Candidate;
use super::find::find;
use super::follow::FileFollower;
use super::identify::identify;
use super::job::Job;
use super::options::ImportOptions;
use super::report::ImportReport;
use crate::integrity::Integrity;
use crate::journal::IMPORT_LOCK;
use crate::read::Focus;
use crate::{Result, boxed};

#[boxed]
pub(crate) async fn import_grown(
    integrity: &Integrity,
    transcript: &Path,
    options: ImportOptions,
) -> Result<()> {
    let Some(file) = Candidate::at(transcript) else { return Ok(()) };
    let identified = identify(&integrity.journal, &file, None).await.unwrap_or_default();
    let Some((_, identity)) = identified.first() else { return Ok(()) };
    let stored =
        integrity.reader.catalog(Focus::Named(&[identity.session.as_str()])).await?.into_own();
    let tracks = stored.iter().flat_map(|(id, (_, overview))| {
        overview.tracks.iter().map(move |track| (id, &track.extent))
    });
    let known: HashMap<_, _> = tracks
        .filter_map(|(id, extent)| Some((&extent.source.as_ref()?.path, (id, extent.native_bytes))))
        .collect();
    let mut files = find(vec![transcript.to_owned()], &mut ImportReport::default()).await?;
    files.retain(|file| known.get(&file.name).is_none_or(|(_, bytes)| *bytes != file.bytes));
    if files.is_empty() {
        return Ok(());
    }
    let Some(lock) = integrity.journal.lock_if_idle(IMPORT_LOCK).await? else { return Ok(()) };
    let sessions = files.iter().filter_map(|file| known.get(&file.name)).map(|(id, _)| *id);
    let sound = sessions
        .filter_map(|id| stored.get_key_value(id))
        .filter(|(_, (_, overview))| !overview.damaged);
    let mut follower = FileFollower::new(&integrity.keyring, options).await?;
    follower.remember(sound.map(|(id, found)| Job::new(Some(found), id.clone(), Vec::new())));
    follower
        .take_in_locked(files.into_iter().map(|file| file.path).collect(), &lock)
        .await
        .map(drop)
}
