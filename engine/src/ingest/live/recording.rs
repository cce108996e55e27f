//! Records an agent's stream while it runs.
//!
//! Each session of the stream gains one track. The agent's lines are stored as they came, with the
//! time at which they came; its client's lines and the run's start and end stand between them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use turnseal_core::{
    Detail, Event, Item, RECORD_BYTES_MAX, Record, RecordKind, RunExit, RunStart, Seq, SessionId,
    SourceRole, Timestamp, TrackId,
};
use turnseal_formats::{
    Encoding, Identity, Reloading, Side, Sorter, before_open_text, is_message, wrapped,
};
use turnseal_secrets::Rules;

use super::{batches, opening, track_from};
use crate::ingest::import::masked::{Masked, appending};
use crate::ingest::import::masker::mask_lines;
use crate::ingest::import::policy::Policy;
use crate::integrity::Keyring;
use crate::journal::{Presence, now};
use crate::{Result, boxed};

/// Leaves room for the wrapper round a line.
const LINE_BYTES_MAX: usize = RECORD_BYTES_MAX - (1 << 20);
/// The most of a prompt that is kept from the agent's standard input.
const PROMPT_BYTES_MAX: usize = 16 << 20;
/// The most that waits for a message's last delta, when text is being masked.
const UNMASKED_BYTES_MAX: usize = 16 << 20;

/// One run of an agent, being recorded. See [`Recorder::record`](crate::Recorder::record).
pub struct Recording {
    policy: Policy,
    /// Names this run in the idempotency keys of its appends.
    key: String,
    start: RunStart,
    started_at: Timestamp,
    sorter: Sorter<Line>,
    /// The agent's unfinished line, and the client's.
    sides: [Unfinished; 2],
    /// What the client sends, if that is text and no protocol; `None` before its first line.
    input: Option<Option<Vec<u8>>>,
    /// The lines that wait for a flush, by session.
    placed: BTreeMap<usize, Vec<Line>>,
    /// The records that are being stored, by session. They stay here until they are in.
    unwritten: BTreeMap<usize, Vec<Record>>,
    tracks: BTreeMap<usize, Track>,
    /// The filter of old history for each session that was once forgotten.
    reloadings: BTreeMap<usize, Reloading>,
    overlong_lines: u64,
}

struct Track {
    id: TrackId,
    key: String,
    /// How many records have left the queue. With `key`, it makes the next append's idempotency key,
    /// since an append that failed may be stored all the same, even later.
    dequeued: usize,
    /// The masks of the last append and its first record, until they are noted in the log.
    unnoted: Option<(Masked, Seq)>,
    _presence: Option<Presence>,
}

#[derive(Clone)]
struct Line {
    side: Side,
    at: Timestamp,
    bytes: Bytes,
}

#[derive(Default)]
struct Unfinished {
    bytes: Vec<u8>,
    encoding: Option<Encoding>,
    /// Whether the line has passed the limit, and is being skipped.
    is_overlong: bool,
}

#[boxed]
pub(crate) async fn record(
    keyring: &Keyring,
    start: RunStart,
    mask: Option<Rules>,
) -> Result<Recording> {
    let started_at = now();
    let nanos = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos());
    let key = format!("run/{nanos}-{}", std::process::id());
    Ok(Recording {
        policy: Policy::live(keyring, mask).await?,
        start,
        started_at,
        sorter: Sorter::new(SourceRole::Recording, key.clone()),
        key,
        sides: Default::default(),
        input: None,
        placed: BTreeMap::new(),
        unwritten: BTreeMap::new(),
        tracks: BTreeMap::new(),
        reloadings: BTreeMap::new(),
        overlong_lines: 0,
    })
}

impl Recording {
    /// Takes bytes that `side` wrote at this time, however they are cut.
    pub fn push(&mut self, side: Side, at: Timestamp, bytes: &[u8]) {
        self.started_at = self.started_at.min(at);
        let unfinished = &mut self.sides[side as usize];
        let searched = unfinished.bytes.len();
        unfinished.bytes.extend_from_slice(bytes);
        if unfinished.bytes.len() >= 2 {
            unfinished.encoding.get_or_insert_with(|| Encoding::of(&unfinished.bytes));
        }
        let Some(encoding) = unfinished.encoding else { return };
        let (mut lines, mut start, mut searched) = (Vec::new(), 0, searched);
        while let Some(length) =
            encoding.line_end(&unfinished.bytes[start..], std::mem::take(&mut searched))
        {
            if std::mem::take(&mut unfinished.is_overlong) || length > LINE_BYTES_MAX {
                self.overlong_lines += 1;
            } else {
                lines.push(Bytes::copy_from_slice(&unfinished.bytes[start..start + length]));
            }
            start += length;
        }
        unfinished.bytes.drain(..start);
        if unfinished.bytes.len() > LINE_BYTES_MAX {
            // An even number of bytes go, so that UTF-16 stays in step.
            unfinished.bytes = unfinished.bytes.split_off(unfinished.bytes.len() & !1);
            unfinished.is_overlong = true;
        }
        lines.into_iter().for_each(|bytes| self.line(Line { side, at, bytes }));
    }

    /// Makes the whole lines so far durable, except those whose session is not known yet. While text
    /// is being masked, deltas wait for the end of their message.
    ///
    /// After a failure the lines stay in memory, and the next call stores each of them once.
    pub async fn flush(&mut self) -> Result<()> {
        self.refresh_policy().await?;
        for (session, mut lines) in std::mem::take(&mut self.placed) {
            let texts = lines.iter().map(|line| &line.bytes[..]);
            let open = self.policy.is_masking().then(|| before_open_text(texts));
            let is_small = |open: &usize| {
                lines[*open..].iter().map(|line| line.bytes.len()).sum::<usize>()
                    < UNMASKED_BYTES_MAX
            };
            if let Some(open) = open.flatten().filter(is_small) {
                self.placed.insert(session, lines.split_off(open));
            }
            self.queue(session, lines, &[]);
        }
        self.store_queued().await
    }

    /// Ends the run. It returns the sessions that it was recorded in, and whether the stream was of a
    /// known dialect: any other is stored, but not read.
    pub async fn finish(mut self, exit: RunExit) -> Result<(Vec<SessionId>, bool)> {
        for side in [Side::Client, Side::Agent] {
            let unfinished = &mut self.sides[side as usize];
            self.overlong_lines += u64::from(unfinished.is_overlong);
            if !unfinished.bytes.is_empty() && !unfinished.is_overlong {
                let bytes = std::mem::take(&mut unfinished.bytes).into();
                self.line(Line { side, at: now(), bytes });
            }
        }
        let rest = self.sorter.finish();
        self.place(rest);
        self.refresh_policy().await?;
        let skipped = format!("lines over 127 MiB were not recorded: {}", self.overlong_lines);
        let skipped = (self.overlong_lines > 0)
            .then(|| Item::new("overlong", Detail::Warning, skipped).into());
        let ending: Vec<Event> = skipped.into_iter().chain([Event::RunEnded(exit)]).collect();
        for session in 0..self.sorter.sessions().len() {
            let lines = self.placed.remove(&session).unwrap_or_default();
            self.queue(session, lines, &ending);
        }
        self.store_queued().await?;
        let sessions = self.tracks.keys().map(|at| self.sorter.sessions()[*at].session.clone());
        Ok((sessions.collect(), self.sorter.is_recognised()))
    }

    async fn refresh_policy(&mut self) -> Result<()> {
        self.policy.reloaded().await?.into_iter().for_each(|policy| self.policy = policy);
        self.drop_forgotten().await
    }

    /// Drops the queued records of sessions that have been forgotten since.
    #[boxed]
    async fn drop_forgotten(&mut self) -> Result<()> {
        for (session, queued) in &mut self.unwritten {
            let identity = &self.sorter.sessions()[*session];
            let forgotten_at =
                self.policy.blocklist.forgotten_at(&identity.session).last().copied();
            let is_kept = move |record: &Record| Some(record.at) >= forgotten_at;
            if queued.iter().all(is_kept) {
                continue;
            }
            if let Some(track) = self.tracks.get_mut(session) {
                // An empty append learns what a failed one stored, while the queue still begins so.
                let (_, mut masked) = track.masked(&self.policy, identity, queued);
                track.append(&self.policy, identity, Vec::new(), &mut masked, queued).await?;
                track.dequeued += queued.iter().filter(|record| !is_kept(record)).count();
            }
            queued.retain(is_kept);
        }
        Ok(())
    }

    fn text<'a>(&self, line: &'a Line) -> Cow<'a, [u8]> {
        self.sides[line.side as usize].encoding.unwrap_or(Encoding::Utf8).text(&line.bytes)
    }

    fn line(&mut self, line: Line) {
        let text = self.text(&line);
        if line.side == Side::Client
            && let Some(prompt) =
                self.input.get_or_insert_with(|| (!is_message(&text)).then(Vec::new))
        {
            return prompt.extend(line.bytes.iter().take(PROMPT_BYTES_MAX - prompt.len()));
        }
        let placed = self.sorter.push(line.side, &text, line.clone());
        self.place(placed);
    }

    fn place(&mut self, lines: Vec<(usize, Line)>) {
        lines
            .into_iter()
            .for_each(|(session, line)| self.placed.entry(session).or_default().push(line));
    }

    /// The prompt in the agent's arguments and on its input, which it reads before it answers.
    fn prompt(&self) -> Option<String> {
        let grammar = self.sorter.grammar()?;
        let unfinished = &self.sides[Side::Client as usize].bytes[..];
        let input = match &self.input {
            Some(None) => return None,
            Some(Some(lines)) => [lines, unfinished].concat(),
            None => unfinished.to_vec(),
        };
        let input =
            Some(String::from_utf8_lossy(&input).trim().to_owned()).filter(|text| !text.is_empty());
        grammar
            .prompt(&self.start.command)
            .into_iter()
            .chain(input)
            .reduce(|given, input| format!("{given}\n{input}"))
    }

    fn record_of(&self, line: &Line, identity: &Identity) -> Record {
        let wrapped = (self.sorter.is_capture() || line.side == Side::Client)
            .then(|| wrapped(line.side, line.at, &self.text(line)));
        let is_aside = line.side == Side::Client && !self.sorter.is_capture();
        let payload = wrapped.map_or_else(|| line.bytes.clone(), Bytes::from);
        let kind = if is_aside { RecordKind::ASIDE } else { RecordKind::NATIVE };
        Record { kind, ..Record::native(line.at, identity.format, TrackId::TYPED, payload) }
    }

    /// The lines that came after `forgotten_at`, without the history that their agent sends again.
    fn since_forgetting(
        &mut self,
        session: usize,
        lines: Vec<Line>,
        forgotten_at: Timestamp,
    ) -> Vec<Line> {
        let mut reloading = self.reloadings.remove(&session).unwrap_or_default();
        let mut kept = Vec::new();
        for line in lines {
            let text = self.text(&line);
            match reloading.keep(&text).filter(|_| line.at >= forgotten_at) {
                Some(Cow::Borrowed(_)) => kept.push(line.clone()),
                Some(Cow::Owned(edited)) => {
                    kept.push(Line { bytes: edited.into(), ..line.clone() })
                }
                None => {}
            }
        }
        self.reloadings.insert(session, reloading);
        kept
    }

    fn queue(&mut self, session: usize, lines: Vec<Line>, ending: &[Event]) {
        let identity = self.sorter.sessions()[session].clone();
        let lines = match self.policy.blocklist.forgotten_at(&identity.session).last() {
            None => lines,
            Some(&at) => self.since_forgetting(session, lines, at),
        };
        let lines = lines.iter().map(|line| self.record_of(line, &identity));
        let records =
            Vec::from_iter(lines.chain(ending.iter().map(|event| Record::event(now(), event))));
        self.unwritten.entry(session).or_default().extend(records);
    }

    #[boxed]
    async fn store_queued(&mut self) -> Result<()> {
        while let Some((&session, queued)) = self.unwritten.first_key_value() {
            let (identity, first_at) =
                (self.sorter.sessions()[session].clone(), queued.first().map(|first| first.at));
            if !self.tracks.contains_key(&session) {
                self.open(session, &identity, first_at).await?;
            }
            if let Some((track, queued)) =
                self.tracks.get_mut(&session).zip(self.unwritten.get_mut(&session))
            {
                track.store(&self.policy, &identity, queued).await?;
            }
            self.unwritten.remove(&session);
        }
        Ok(())
    }

    async fn open(
        &mut self,
        session: usize,
        identity: &Identity,
        first_at: Option<Timestamp>,
    ) -> Result<()> {
        let presence = self.policy.journal().attend(&identity.session).await?;
        let (at, prompt) = match session {
            0 => (self.started_at, self.start.prompt.clone().or_else(|| self.prompt())),
            _ => (first_at.unwrap_or_else(now), None),
        };
        let forgotten_at = self.policy.blocklist.forgotten_at(&identity.session).last().copied();
        let start = match Some(at) < forgotten_at {
            true => RunStart::default(),
            false => RunStart { prompt, ..self.start.clone() },
        };
        let started = Record::event(at, &Event::RunStarted(start));
        let key = format!("{}/{session}", self.key);
        loop {
            let size = self.policy.journal().size(identity.session.as_str()).await?;
            let track = track_from(size);
            let started = Record { track, format: identity.format, ..started.clone() };
            let mut records =
                vec![opening(self.policy.journal(), identity, track, "(recorded)", at), started];
            let masked = mask_lines(&self.policy, identity, &mut records[1..]);

            let mut append = appending(&identity.session, records);
            append.key = Some(key.clone());
            if let Some(seqs) = self.policy.journal().write_at(size, append).await? {
                // These may be the records of an earlier attempt.
                let (id, unnoted) = (track_from(seqs.start), Some((masked, seqs.start + 1)));
                let track = Track { id, key, dequeued: 0, unnoted, _presence: presence };
                self.tracks.insert(session, track);
                return Ok(());
            }
        }
    }
}

impl Track {
    /// Stores `queued`, and takes each record off it once that is in.
    async fn store(
        &mut self,
        policy: &Policy,
        identity: &Identity,
        queued: &mut Vec<Record>,
    ) -> Result<()> {
        let (mut records, mut masked) = self.masked(policy, identity, queued);
        loop {
            let batch = batches(records.iter().cloned()).next();
            let Some(batch) = batch else { return self.note(policy, identity).await };
            let count = self.append(policy, identity, batch, &mut masked, queued).await?;
            records.drain(..count);
        }
    }

    /// `queued` as it is to be stored.
    fn masked(
        &self,
        policy: &Policy,
        identity: &Identity,
        queued: &[Record],
    ) -> (Vec<Record>, Masked) {
        let (track, format) = (self.id, identity.format);
        let mut records =
            Vec::from_iter(queued.iter().map(|record| Record { track, format, ..record.clone() }));
        let masked = mask_lines(policy, identity, &mut records);
        (records, masked)
    }

    /// Appends `batch`, the start of `queued`, unless an earlier attempt is stored. It returns how
    /// many records the one or the other held, and takes them off `queued` and `masked`.
    async fn append(
        &mut self,
        policy: &Policy,
        identity: &Identity,
        batch: Vec<Record>,
        masked: &mut Masked,
        queued: &mut Vec<Record>,
    ) -> Result<usize> {
        self.note(policy, identity).await?;
        let mut append = appending(&identity.session, batch);
        append.key = Some(format!("{}/{}", self.key, self.dequeued));
        let seqs = policy.journal().write(append).await?;
        let count = queued.len().min((seqs.end - seqs.start) as usize);
        queued.drain(..count);
        self.dequeued += count;
        self.unnoted = (count > 0).then(|| (masked.take_first(count), seqs.start));
        Ok(count)
    }

    async fn note(&mut self, policy: &Policy, identity: &Identity) -> Result<()> {
        if let Some((masked, first)) = &self.unnoted {
            masked.note(&policy.keyring, identity.session.as_str(), *first).await?;
        }
        self.unnoted = None;
        Ok(())
    }
}
