//! Whether a store may take a parcel, and what it must write if so. Pure, and the same for every store.

use rayon::prelude::*;
use turnseal_core::{Amendment, LogId, Record, RecordKind};

use super::holding::is_forgetting;
use super::{Parcel, Receipt};
use crate::merkle::Frontier;
use crate::sealed::Sealed;
use crate::{Audit, Error, Head, Result};

/// A parcel whose records hash to the head that its proof covers.
pub(crate) struct Checked {
    pub(super) parcel: Parcel,
    /// Whether the log's own records among them include an amendment.
    amends: bool,
}

/// How a parcel relates to what a store holds.
pub(crate) enum Fit {
    /// There is nothing to write.
    Settled(Receipt),
    /// It goes after the log's last record.
    Extends(Change),
    /// It is the whole log, of which the store has some: see [`Checked::merge`].
    Overlaps,
}

/// What to write for a parcel.
pub(crate) struct Change {
    pub(crate) frames: Vec<Sealed>,
    /// For the log's companion, once the frames are durable: until they are there, a sender sees
    /// that they are lacking, and sends the log again.
    pub(crate) amendments: Vec<Record>,
    /// Whether payloads that the store had are gone from the frames.
    pub(crate) has_destroyed: bool,
    pub(crate) receipt: Receipt,
}

impl Parcel {
    /// Hashes every record of each, on all cores.
    pub(crate) fn check_all(parcels: Vec<Self>) -> Vec<Result<Checked>> {
        parcels.into_par_iter().map(|parcel| parcel.check(Vec::new())).collect()
    }

    /// Hashes every record, which must also pass through `heads`.
    pub(super) fn check(mut self, heads: Vec<Head>) -> Result<Checked> {
        self.amendments.retain(|record| Amendment::of(record).is_some());
        let (mut audit, mut amends) = (Audit::new(self.log().clone(), heads), false);
        for frame in &self.frames {
            let chunk = frame.open()?;
            amends |= chunk.records.iter().any(|record| record.kind == RecordKind::AMENDMENT);
            audit.check(&chunk);
        }
        self.amendments.iter().filter_map(Amendment::of).for_each(|carried| audit.accept(&carried));
        match audit.finish(self.provenance.inclusion().head().size).damage.into_iter().next() {
            Some(damage) => Err(damage.into()),
            None => Ok(Checked { parcel: self, amends }),
        }
    }

    pub(super) fn start(&self) -> Frontier {
        self.frames.first().map(|first| first.meta.opening.start.clone()).unwrap_or_default()
    }
}

impl Checked {
    pub(crate) fn log(&self) -> &LogId {
        self.parcel.log()
    }

    pub(crate) fn size(&self) -> u64 {
        self.parcel.provenance.inclusion().head().size
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.parcel.start().size() == 0
    }

    /// The amendments that it carries and `companion` lacks.
    pub(crate) fn new_amendments(&self, companion: &[Record]) -> Vec<Record> {
        let is_new = |carried: &&Record| companion.iter().all(|own| own.payload != carried.payload);
        self.parcel.amendments.iter().filter(is_new).cloned().collect()
    }

    /// For a log that ends at `held`, and whose companion holds `companion`.
    pub(crate) fn fit(&self, held: &Frontier, companion: &[Record]) -> Result<Fit> {
        let (start, amendments) = (self.parcel.start(), self.new_amendments(companion));
        if companion.iter().any(is_forgetting) {
            return Ok(Fit::Settled(Receipt::Known));
        } else if self.is_whole() && held.size() > 0 {
            return Ok(Fit::Overlaps);
        } else if self.parcel.provenance.inclusion.entry.frontier == *held && amendments.is_empty()
        {
            return Ok(Fit::Settled(Receipt::Known));
        } else if start.size() != held.size() {
            return Ok(Fit::Settled(Receipt::WantsWhole));
        } else if start != *held {
            return Err(Error::Forked(self.log().clone()));
        } else if held.size() > 0 && (self.amends || !amendments.is_empty()) {
            return Ok(Fit::Settled(Receipt::WantsWhole));
        }
        let mut frames = self.parcel.frames.clone();
        if !companion.is_empty() {
            unseed_start(&mut frames)?;
        }
        let receipt = Receipt::Taken(self.size() - held.size());
        Ok(Fit::Extends(Change { frames, amendments, has_destroyed: false, receipt }))
    }

    /// Whoever made a parcel chose its key, so it can vouch for no record of the store's own.
    pub(crate) fn not_ours(&self) -> Error {
        Error::Invalid(format!(
            "{}: these are records of this store that the store has not; take them into another store",
            self.log().name
        ))
    }
}

/// The first frames may go on with a chunk whose seed the store has destroyed, and would bring it back.
pub(super) fn unseed_start(frames: &mut [Sealed]) -> Result<()> {
    let seed = frames.first().and_then(|first| first.meta.opening.seed);
    for frame in frames.iter_mut().take_while(|f| seed.is_some() && f.meta.opening.seed == seed) {
        *frame = frame.edited(|mut chunk| {
            chunk.unseed();
            chunk
        })?;
    }
    Ok(())
}
