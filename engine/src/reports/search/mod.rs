//! Searching the text of messages, reasoning, calls and output.
//!
//! The cached search filters rule out most turns. The rest are decoded, and their items searched.

mod forms;
pub(crate) mod pattern;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use serde::Serialize;
use turnseal_core::{Field, Item, Seq, SessionId, SourceRole, Timestamp, path};
use turnseal_projections::{Turn, TurnPlace};
use xxhash_rust::xxh3::xxh3_64;

use self::pattern::Pattern;
use crate::parallel::parallel;
use crate::read::{Filter, Place, Reader, Rows, SearchIndex, Session, View, open, scope};
use crate::{Result, boxed};

/// How many turns are in memory at a time, for each worker.
const BATCH_TURNS: usize = 32;

/// An item that holds a match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hit {
    /// The item's session, turn and record.
    #[serde(flatten)]
    pub place: Place,
    /// The item's kind, such as `command`.
    pub kind: &'static str,
    /// The field of the item that holds the first match.
    pub field: Field,
    /// The text around that match.
    pub excerpt: String,
    /// The byte ranges of the matches within the excerpt.
    pub highlights: Vec<Range<usize>>,
    /// How many matches the item holds.
    pub matches: u64,
    /// A digest of the text with the first match, by which a fork's copy is recognised.
    #[serde(skip)]
    digest: u64,
}

/// A session with the turns of each track that its filters let through.
struct Job {
    session: Session,
    turns: Vec<BTreeSet<u32>>,
}

#[boxed]
pub(crate) async fn search(
    reader: &Reader,
    pattern: &Pattern,
    filter: &Filter,
) -> Result<Rows<Hit>> {
    let reader = reader.clone();
    let scope = scope(&reader, filter).await?;
    let ids: Vec<&SessionId> = scope.sessions.iter().map(|session| &session.id).collect();
    let sift = |_, index: SearchIndex| {
        Vec::from_iter(index.0.iter().map(|filters| filters.turns(&pattern.needles)))
    };
    let turns = scope.catalog.map_parts(&ids, sift).await?;
    let (ids, turns): (Vec<_>, Vec<_>) = ids
        .into_iter()
        .zip(turns)
        .filter(|(_, turns)| turns.iter().any(|turns| !turns.is_empty()))
        .unzip();
    let sessions = Session::all_in(&scope, &ids).await?.into_iter().zip(turns);
    let mut jobs: Vec<_> = sessions.map(|(session, turns)| Job { session, turns }).collect();
    let originals: HashMap<_, Vec<_>> =
        ids.iter().map(|id| ((*id).clone(), scope.originals(id).cloned().collect())).collect();
    let mut found = scope.answer(Vec::new());
    drop(scope);

    jobs.sort_by_key(|job| std::cmp::Reverse(job.turns.iter().map(BTreeSet::len).sum::<usize>()));
    let pattern = pattern.clone();
    let mut results = parallel(jobs, async move |job: Job| job.run(&reader, &pattern).await);
    let mut sessions = Vec::new();
    while let Some(result) = results.next().await? {
        let (hits, is_damaged) = result?;
        found.damaged |= is_damaged;
        found.coverage.damaged |= is_damaged;
        sessions.extend(Some(hits).filter(|hits| !hits.is_empty()));
    }
    sessions.sort_by(|a, b| a[0].place.session.cmp(&b[0].place.session));
    let known: HashSet<_> =
        sessions.iter().flatten().map(|hit| (hit.place.session.clone(), hit.identity())).collect();
    let is_copy = |hit: &Hit| {
        let mut originals = originals.get(&hit.place.session).into_iter().flatten();
        originals.any(|original| known.contains(&(original.clone(), hit.identity())))
    };
    // Timestamps within a session can run backwards, so the session's own order wins.
    let mut timed = Vec::new();
    for hits in sessions {
        let mut latest = None;
        for hit in hits.into_iter().filter(|hit| filter.admits_time(hit.place.at) && !is_copy(hit))
        {
            latest = latest.max(Some(hit.place.at));
            timed.push((latest, hit));
        }
    }
    timed.sort_by_key(|(at, _)| *at);
    found.rows = timed.into_iter().map(|(_, hit)| hit).collect();
    Ok(found)
}

impl Hit {
    fn identity(&self) -> (Timestamp, u64) {
        (self.place.at, self.digest)
    }

    /// A hit for the first of `texts` that matches.
    fn of(
        pattern: &Pattern,
        item: &Item,
        place: impl Fn() -> Place,
        texts: impl FnOnce(&mut dyn FnMut(Field, &str)),
    ) -> Option<Self> {
        let mut hit: Option<Self> = None;
        texts(&mut |field, text| {
            let mut matches = pattern.matches(text);
            let Some(first) = matches.next() else { return };
            let new = || {
                let ((excerpt, highlights), digest) =
                    (pattern.excerpt(text, first), xxh3_64(text.as_bytes()));
                Self {
                    place: place(),
                    kind: item.detail.name(),
                    field,
                    excerpt,
                    highlights,
                    matches: 0,
                    digest,
                }
            };
            hit.get_or_insert_with(new).matches += 1 + matches.count() as u64;
        });
        hit
    }
}

impl Job {
    /// The hits, and whether records were lost.
    async fn run(self, reader: &Reader, pattern: &Pattern) -> Result<(Vec<Hit>, bool)> {
        let id = self.session.summary().id.clone();
        let open = |view| open::session_in(reader, id.as_str(), view);
        let (mut hits, is_damaged) = self.scan(&self.session, pattern).await?;
        let tracks = self.session.overview.tracks.iter().zip(&self.turns).enumerate();
        let older = tracks.filter(|(at, (track, turns))| {
            track.extent.is_conversation() && !turns.is_empty() && !self.session.view.contains(at)
        });
        for generation in
            older.map(|(_, (track, _))| track.extent.id.generation).collect::<BTreeSet<_>>()
        {
            let version = open(View { generation: Some(generation), ..View::default() }).await?;
            let known: HashSet<_> = hits.iter().map(Hit::identity).collect();
            let erased = self
                .scan(&version, pattern)
                .await?
                .0
                .into_iter()
                .filter(|hit| !known.contains(&hit.identity()));
            hits.extend(
                erased.map(|hit| Hit { place: Place { erased: true, ..hit.place }, ..hit }),
            );
        }
        Ok((hits, is_damaged))
    }

    async fn scan(&self, session: &Session, pattern: &Pattern) -> Result<(Vec<Hit>, bool)> {
        let sides = self.side_files(session, pattern).await?;
        let is_wanted = |(track, turn): TurnPlace| {
            !sides.is_empty()
                || self.turns.get(track).is_none_or(|turns| turns.contains(&(turn as u32)))
        };
        let (mut hits, mut is_damaged) = (Vec::new(), false);
        for positions in session.positions(is_wanted).chunks(BATCH_TURNS) {
            let (turns, lost) = session.placed_turns(positions).await?;
            is_damaged |= !lost.is_empty();
            turns.iter().for_each(|(turn, seqs)| {
                hits.extend(hits_in(&session.summary().id, turn, seqs, pattern, &sides))
            });
        }
        Ok((hits, is_damaged))
    }

    /// The name and text of each side file that matches. Such files hold tools' long output.
    async fn side_files(
        &self,
        session: &Session,
        pattern: &Pattern,
    ) -> Result<Vec<(String, String)>> {
        let mut files = Vec::new();
        for at in session
            .view
            .iter()
            .filter(|at| self.turns.get(**at).is_some_and(|turns| !turns.is_empty()))
        {
            let extent = &session.overview.tracks[*at].extent;
            let Some(source) =
                extent.source.as_ref().filter(|source| source.role == SourceRole::Side)
            else {
                continue;
            };
            let (mut file, mut bytes) = (session.native_of(extent), Vec::new());
            while let Some(records) = file.next_records().await? {
                records.iter().for_each(|record| bytes.extend_from_slice(&record.payload));
            }
            let text = String::from_utf8_lossy(&bytes);
            if pattern.matches(&text).next().is_some() {
                files.push((path::file_name(&source.key).to_owned(), text.into_owned()));
            }
        }
        Ok(files)
    }
}

fn hits_in<'a>(
    session: &'a SessionId,
    turn: &'a Turn,
    seqs: &'a [Seq],
    pattern: &'a Pattern,
    sides: &'a [(String, String)],
) -> impl Iterator<Item = Hit> + 'a {
    turn.items.iter().zip(seqs).filter_map(move |(entry, seq)| {
        let (item, at) = (&entry.item, entry.started_at);
        let place = || Place {
            session: session.clone(),
            turn: turn.id.clone(),
            item: item.id.clone(),
            seq: *seq,
            at,
            erased: false,
        };
        Hit::of(pattern, item, place, |take| {
            item.each_text(&mut *take);
            // The transcript has only the start of such an output, and the file's path.
            let named = sides.iter().filter(|(name, _)| {
                item.output.as_ref().is_some_and(|output| output.contains(name))
            });
            named.for_each(|(_, text)| take(Field::Output, text));
        })
    })
}
