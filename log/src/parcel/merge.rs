//! Joining two copies of one log, each of which may have destroyed payloads that the other has.
//!
//! The store's own records stay, and whatever either copy has destroyed stays destroyed.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use turnseal_core::{Amendment, Fate, Record, RecordKind, Seq, Timestamp};

use super::Receipt;
use super::admit::{Change, Checked, unseed_start};
use crate::amend::extend;
use crate::audit::UNACCOUNTED;
use crate::chunk::Remnant;
use crate::sealed::{Sealed, join, pieces};
use crate::{Audit, Chunk, Error, Hash, Head, Result, Warrant};

const LABEL: &[u8] = b"[redacted]";

/// What one copy has destroyed.
#[derive(Default)]
struct Destroyed {
    stand_ins: BTreeMap<Seq, (Record, Remnant, Hash)>,
    /// The hash of every stand-in that its amendments name, earlier ones too.
    named: HashSet<String>,
    /// When the last of them was made.
    at: Timestamp,
}

impl Destroyed {
    fn of(frames: &[Sealed], companion: &[Record]) -> Result<Self> {
        let mut found = Self::default();
        found.name(companion);
        for frame in frames {
            let chunk = frame.open()?;
            found.name(&chunk.records);
            for (seq, record, hash) in chunk.stand_ins() {
                // A copy, so as not to keep the whole chunk in memory.
                let record = record.masked(Bytes::copy_from_slice(&record.payload));
                found.stand_ins.insert(seq, (record, chunk.remnant(seq), hash));
            }
        }
        Ok(found)
    }

    fn name(&mut self, records: &[Record]) {
        for (amendment, at) in records.iter().filter_map(|r| Some((Amendment::of(r)?, r.at))) {
            self.named.extend(amendment.hashes);
            self.at = self.at.max(at);
        }
    }
}

struct Overlay {
    ours: Destroyed,
    theirs: Destroyed,
    /// The records that both copies masked, each in its own way, and their new stand-ins' hashes.
    clashes: BTreeMap<Seq, Hash>,
}

impl Overlay {
    /// Whether it changed the chunk.
    fn apply(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let mut has_changed = false;
        let seqs = if chunk.is_gap() { 0..0 } else { chunk.seqs() };
        for (seq, (record, remnant, hash)) in self.theirs.stand_ins.range(seqs) {
            match self.ours.stand_ins.get(seq) {
                Some((ours, ..)) if ours.is_erased() || ours.payload == record.payload => continue,
                Some(_) if !record.is_erased() && self.ours.named.contains(&hash.to_string()) => {
                    continue;
                }
                Some((ours, _, own))
                    if !record.is_erased() && !self.theirs.named.contains(&own.to_string()) =>
                {
                    self.clashes
                        .insert(*seq, chunk.replace(*seq, agreed(&ours.payload, &record.payload))?);
                }
                _ => chunk.overlay(*seq, record.clone(), remnant.clone()),
            }
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// Destroys anew what `lost` names, whose stand-ins are gone, unless the chunk has them.
    fn redo(&mut self, chunk: &mut Chunk, lost: &[Amendment]) -> Result<()> {
        let stand_ins: BTreeMap<_, _> =
            chunk.stand_ins().map(|(seq, _, hash)| (seq, hash)).collect();
        let is_fit = |record: &Record| record.kind != RecordKind::AMENDMENT && !record.is_erased();
        let fit =
            Vec::from_iter(chunk.records_from(0).filter(|(_, r)| is_fit(r)).map(|(seq, _)| seq));
        for seq in fit {
            let is = |fate| {
                lost.iter()
                    .any(|one| one.fate == fate && one.records.iter().any(|run| run.contains(&seq)))
            };
            let is_kept = self.theirs.stand_ins.contains_key(&seq)
                || stand_ins
                    .get(&seq)
                    .is_some_and(|hash| self.theirs.named.contains(&hash.to_string()));
            if is(Fate::Forgotten) {
                chunk.replace(seq, Bytes::new())?;
            } else if !is_kept && is(Fate::Redacted) {
                self.clashes.insert(seq, chunk.replace(seq, LABEL.into())?);
            }
        }
        Ok(())
    }

    fn amendment(self) -> Option<Record> {
        let (mut records, hashes) =
            (Vec::new(), self.clashes.values().map(Hash::to_string).collect());
        self.clashes.keys().for_each(|seq| extend(&mut records, *seq));
        records.first()?;
        let reason = Some("two copies of them had been masked differently".to_owned());
        let warrant =
            Warrant { at: self.ours.at.max(self.theirs.at), by: "turnseal".to_owned(), reason };
        Some(warrant.record(warrant.amendment(Fate::Redacted, records, hashes)))
    }
}

/// The start and the end that two masked texts share. Between them, each may show what the other hides.
fn agreed(ours: &[u8], theirs: &[u8]) -> Bytes {
    let is_inside = |byte: &u8| byte & 0xC0 == 0x80;
    let mut start = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let ends = ours[start..].iter().rev().zip(theirs[start..].iter().rev());
    let mut end = ours.len() - ends.take_while(|(a, b)| a == b).count();
    while start > 0 && (ours.get(start).is_some_and(is_inside) || ours[start - 1] == b'\\') {
        start -= 1;
    }
    end += ours[end..].iter().take_while(|byte| is_inside(byte)).count();
    [&ours[..start], LABEL, &ours[end..]].concat().into()
}

impl Checked {
    /// This whole copy in place of a damaged one of `size`, of which `readable` is left. It must pass
    /// through the head that the store's ledger has `confirmed`. What the store had masked in a frame
    /// that is lost is masked whole.
    pub(crate) fn restore(
        self,
        (size, confirmed): (u64, Option<Head>),
        readable: &[Sealed],
        companion: &[Record],
        is_own: bool,
    ) -> Result<Change> {
        if is_own && (size != self.size() || confirmed.is_none_or(|head| head.size != size)) {
            return Err(self.not_ours());
        } else if size > self.size() {
            let cause = "it is damaged here, and this copy holds only the start of it";
            return Err(Error::Invalid(format!("{}: {cause}", self.log().name)));
        }
        let base = self.parcel.check(confirmed.into_iter().collect())?;
        let readable = Vec::from_iter(
            readable.iter().filter(|frame| !is_own && frame.open().is_ok()).cloned(),
        );
        let mut overlay = Overlay {
            ours: Destroyed::of(&base.parcel.frames, &base.parcel.amendments)?,
            theirs: Destroyed::of(&readable, companion)?,
            clashes: BTreeMap::new(),
        };
        let (mut frames, own) =
            (Vec::<Sealed>::new(), Vec::from_iter(companion.iter().filter_map(Amendment::of)));
        for pieces in pieces(&base.parcel.frames) {
            let (mut chunk, _) = join(pieces)?;
            overlay.apply(&mut chunk).and_then(|_| overlay.redo(&mut chunk, &own))?;
            // The log's origin needs no proof of it, and must know whether it is closed.
            chunk.provenance.take_if(|_| is_own);
            frames.push(chunk.seal(Vec::new(), frames.last().is_some_and(|f| f.meta.is_closed))?);
        }
        let has_destroyed = frames.iter().any(|frame| frame.meta.opening.seed.is_none());
        let amendments =
            base.new_amendments(companion).into_iter().chain(overlay.amendment()).collect();
        Ok(Change { frames, amendments, has_destroyed, receipt: Receipt::Taken(base.size()) })
    }

    /// All of the log's frames once this whole copy has been merged into `held`, unless they are
    /// as they were and there is no amendment to add. A store's own log is only compared.
    pub(crate) fn merge(
        &self,
        held: &[Sealed],
        companion: &[Record],
        is_own: bool,
    ) -> Result<Option<Change>> {
        let (log, size) = (self.log(), held.last().map_or(0, |last| last.seqs().end));
        let mut overlay = Overlay {
            ours: Destroyed::of(held, companion)?,
            theirs: Destroyed::of(&self.parcel.frames, &self.parcel.amendments)?,
            clashes: Default::default(),
        };
        let mut audit = Audit::new(log.clone(), vec![self.parcel.provenance.inclusion().head()]);
        let (mut frames, mut has_destroyed) = (Vec::<Sealed>::new(), false);
        for pieces in pieces(held) {
            let (mut chunk, keys) = join(pieces)?;
            if overlay.apply(&mut chunk)? {
                frames.push(chunk.seal(keys, frames.last().is_some_and(|f| f.meta.is_closed))?);
                has_destroyed = true;
            } else {
                frames.extend_from_slice(pieces);
            }
            audit.check(&chunk);
        }

        let mut rest = self.parcel.frames.clone();
        rest.retain(|frame| frame.seqs().end > size);
        if let Some(first) = rest.first_mut() {
            *first = first.edited(|chunk| chunk.behead(size))?;
        }
        if frames.last().is_some_and(|last| last.meta.opening.seed.is_none()) {
            unseed_start(&mut rest)?;
        }
        rest.iter().try_for_each(|frame| frame.open().map(|chunk| audit.check(&chunk)))?;
        frames.extend(rest);

        let mut amendments = self.new_amendments(companion);
        amendments.extend(overlay.amendment());
        let all = companion.iter().chain(&amendments).filter_map(Amendment::of);
        all.for_each(|amendment| audit.accept(&amendment));
        let damage = audit.finish(size.max(self.size())).damage;
        if damage.iter().any(|damage| damage.cause != UNACCOUNTED) {
            return Err(Error::Forked(log.clone()));
        }
        let grown = self.size().saturating_sub(size);
        if is_own && grown > 0 {
            return Err(self.not_ours());
        } else if is_own || (grown == 0 && !has_destroyed && amendments.is_empty()) {
            return Ok(None);
        }
        match damage.into_iter().next() {
            Some(damage) => Err(damage.into()),
            None => Ok(Some(Change {
                frames,
                amendments,
                has_destroyed,
                receipt: Receipt::Taken(grown),
            })),
        }
    }
}
