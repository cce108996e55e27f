//! Bloom filters of each turn's text, which let a search skip turns without decoding them.
//!
//! A filter sets one bit for each 4-gram (run of four bytes) in a block of decoded text, ignoring
//! ASCII case. It can give false positives, but no false negatives.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use turnseal_core::{Event, ItemStatus};

/// A block ends at the first item after this much text.
const BLOCK_BYTES: usize = 64 << 10;
/// The width of a run's hash.
const HASH_BITS: u32 = 18;
/// The filters of a track take at most this many thousandths of its size.
const SHARE: usize = 28;
/// More bits than this for each distinct run would spare little more.
const BITS_PER_RUN: usize = 3;
const CASE_BIT: u8 = 0x20;

/// The filters of one track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filters {
    blocks: Vec<Block>,
    /// Turns with a text that runs from one block into another.
    unfiltered: BTreeSet<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Block {
    turns: BTreeSet<u32>,
    /// Empty if there was no room, which rules nothing out.
    #[serde(with = "serde_bytes")]
    bits: Vec<u8>,
}

/// Builds a track's [`Filters`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grams {
    done: Filters,
    /// Thousandths of a byte that filters may still take.
    room: usize,
    turns: BTreeSet<u32>,
    text_bytes: usize,
    hashes: Vec<u64>,
    /// For each turn whose last text may go on: that text's block, if known, and its last bytes.
    ends: HashMap<u32, (Option<usize>, u32)>,
}

/// A search text, as the 4-grams that a filter must contain. With none, every turn matches.
#[derive(Clone, Debug)]
pub struct Needle {
    runs: Vec<u32>,
    /// For each stretch that has several spellings, the runs of each. One of them must be there.
    choices: Vec<Vec<Vec<u32>>>,
}

fn hash(run: u32) -> u32 {
    run.wrapping_mul(0x9E37_79B1) >> (32 - HASH_BITS)
}

fn shifted(run: u32, byte: u8) -> u32 {
    run << 8 | u32::from(byte | CASE_BIT)
}

fn bit(hash: u32, bytes: usize) -> usize {
    ((u64::from(hash) * bytes as u64 * 8) >> HASH_BITS) as usize
}

impl Needle {
    /// With `is_caseless`, the text may stand in any letter case.
    pub fn new(text: &[u8], is_caseless: bool) -> Self {
        let runs = text.windows(4).filter(|run| !is_caseless || run.is_ascii());
        let runs = runs.map(|run| hash(run.iter().copied().fold(0, shifted))).collect();
        Self { runs, choices: Vec::new() }
    }

    /// A text of which each letter may stand in any of a few spellings.
    pub fn spelled(letters: &[Vec<String>], is_caseless: bool) -> Self {
        let mut needle = Self::new(b"", is_caseless);
        for (at, first) in letters.iter().enumerate() {
            // Three bytes more complete every run that starts in this letter.
            let (mut texts, mut more) = (first.clone(), 0);
            for next in &letters[at + 1..] {
                if more >= 3 {
                    break;
                }
                more += next.iter().map(String::len).min().unwrap_or(0);
                let longer = |text| next.iter().map(move |next| format!("{text}{next}"));
                texts = texts.iter().flat_map(longer).collect();
            }
            let each = texts.iter().map(|text| Self::new(text.as_bytes(), is_caseless).runs);
            match texts.len() {
                1 => needle.runs.extend(each.flatten()),
                _ => needle.choices.push(each.collect()),
            }
        }
        needle
    }
}

impl Filters {
    /// The positions of the turns that may hold one of these texts.
    pub fn turns(&self, needles: &[Needle]) -> BTreeSet<u32> {
        let holds = |block: &&Block| {
            let has = |hash: &u32| {
                let bit = bit(*hash, block.bits.len());
                block.bits.get(bit / 8).is_none_or(|byte| byte >> (bit % 8) & 1 == 1)
            };
            let has_all = |runs: &Vec<u32>| runs.iter().all(has);
            needles.iter().any(|Needle { runs, choices }| {
                has_all(runs) && choices.iter().all(|spellings| spellings.iter().any(has_all))
            })
        };
        self.blocks
            .iter()
            .filter(holds)
            .flat_map(|block| &block.turns)
            .chain(&self.unfiltered)
            .copied()
            .collect()
    }

    /// The bytes of its bits.
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.bits.len()).sum()
    }
}

impl Grams {
    /// Notes that the track has grown by this much.
    pub fn grow(&mut self, bytes: usize) {
        self.room = self.room.saturating_add(bytes.saturating_mul(SHARE));
    }

    /// Takes in an event of the turn at this position.
    pub fn take(&mut self, turn: usize, event: &Event) {
        let turn = turn as u32;
        if let Event::TextDelta { text, .. } | Event::ReasoningDelta { text, .. } = event {
            return self.go_on(turn, text.as_bytes());
        }
        if self.text_bytes >= BLOCK_BYTES
            && matches!(event, Event::Item { .. } | Event::TurnStarted { .. })
        {
            self.close();
        }
        match event {
            Event::TurnQueued { prompt: Some(text), .. }
            | Event::TurnStarted { prompt: Some(text), .. } => {
                self.add(turn, 0, text.as_bytes());
            }
            Event::Item { item, .. } => {
                self.ends.remove(&turn);
                item.each_text(|_, text| _ = self.add(turn, 0, text.as_bytes()));
                if item.is_streaming() {
                    self.go_on(turn, item.text.as_bytes());
                }
            }
            Event::ItemUpdated { update, .. } => {
                update.each_text(|_, text| _ = self.add(turn, 0, text.as_bytes()));
                if update.status == Some(ItemStatus::InProgress) {
                    self.ends.insert(turn, (None, 0));
                }
            }
            _ => {}
        }
    }

    /// Continues the last text of a turn, or of a file that has no turns.
    pub fn go_on(&mut self, turn: u32, text: &[u8]) {
        let here = Some(self.done.blocks.len());
        let (block, run) = self.ends.get(&turn).copied().unwrap_or((here, 0));
        if block != here {
            self.done.unfiltered.insert(turn);
        }
        let run = self.add(turn, run, text);
        self.ends.insert(turn, (here, run));
    }

    /// The filters, if the track ends here.
    pub fn finish(mut self) -> Filters {
        if !self.turns.is_empty() {
            self.close();
        }
        self.done
    }

    /// Returns the last run.
    fn add(&mut self, turn: u32, mut run: u32, text: &[u8]) -> u32 {
        // The Kelvin sign and the long s match `k` and `s` when case is ignored.
        if !text.is_ascii()
            && ["\u{212A}", "\u{17F}"]
                .iter()
                .any(|odd| memchr::memmem::find(text, odd.as_bytes()).is_some())
        {
            self.done.unfiltered.insert(turn);
        }
        self.hashes.resize(1 << (HASH_BITS - 6), 0);
        self.turns.insert(turn);
        self.text_bytes += text.len();
        let Some(hashes) = self.hashes.first_chunk_mut::<{ 1 << (HASH_BITS - 6) }>() else {
            return run;
        };
        for byte in text {
            run = shifted(run, *byte);
            hashes[hash(run) as usize / 64] |= 1 << (hash(run) % 64);
        }
        run
    }

    fn close(&mut self) {
        let runs: u32 = self.hashes.iter().map(|word| word.count_ones()).sum();
        let mut bits = vec![0; (runs as usize * BITS_PER_RUN).div_ceil(8).min(self.room / 1000)];
        for (first, mut word) in (0..).step_by(64).zip(std::mem::take(&mut self.hashes)) {
            while word != 0 && !bits.is_empty() {
                let bit = bit(first + word.trailing_zeros(), bits.len());
                bits[bit / 8] |= 1 << (bit % 8);
                word &= word - 1;
            }
        }
        (self.room, self.text_bytes) = (self.room - bits.len() * 1000, 0);
        self.done.blocks.push(Block { turns: std::mem::take(&mut self.turns), bits });
    }
}

#[cfg(test)]
mod tests {
    use turnseal_core::Item;

    use super::*;

    #[test]
    fn filters_take_under_three_percent_and_rule_out_most_turns() {
        let word = |n: usize| format!("w{:x} ", (n % 400).wrapping_mul(0x9E37_79B9) % 0xF_FFFF);
        let (mut grams, mut size) = (Grams::default(), 0);
        for turn in 0..50 {
            let mut text: String = (0..12_000).map(word).collect();
            text.push_str(if turn == 7 {
                "useRareSocket \u{e9}te\u{301} \u{e0} Se\u{300}te"
            } else {
                ""
            });
            size += text.len();
            grams.grow(text.len());
            grams.take(turn, &Item::command("c", &text).into());
        }
        let filters = grams.finish();
        assert!(filters.bytes() * 100 <= size * 3);
        assert_eq!(filters.turns(&[Needle::new(b"seRareSocke", false)]), [7].into());
        assert_eq!(filters.turns(&[Needle::new(b"w0", false)]).len(), 50);
        let letters = "\u{e9},e\u{301}|t|\u{e9},e\u{301}| |\u{e0},a\u{300}| |S|\u{e8},e\u{300}|t|e";
        let letters = letters.split('|').map(|one| one.split(',').map(str::to_owned).collect());
        assert_eq!(filters.turns(&[Needle::spelled(&Vec::from_iter(letters), false)]), [7].into());
    }
}
