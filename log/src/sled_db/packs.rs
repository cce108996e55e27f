//! Keeps the large values of cache tables in packs: plain files, one for each table.
//!
//! sled rewrites a node of up to 16 values after every few changes, keeps the old copies, and reads
//! every segment's header when it opens. So sled holds only a large value's position and CRC.
//! Nothing is synced: a lost or changed value is a cache miss.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use crate::Row;
use crate::disk::create_private_dir;

/// The packs' folder, within sled's.
pub(crate) const PACKS: &str = "packs";
const INLINE_BYTES_MAX: usize = 128;
const BUFFER_BYTES: usize = 32 << 10;
/// A smaller pack is never compacted.
const COMPACTED_BYTES_MIN: u64 = 64 << 10;
/// The first byte of what sled holds for a row.
const INLINE: u8 = 0;
const PACKED: u8 = 1;

/// The tables of a sled folder and its packs. The caller must have exclusive use of the folder.
pub(crate) struct SledTables<'a> {
    pub(crate) tree: &'a sled::Tree,
    pub(crate) folder: &'a Path,
}

/// Where a value lies in its pack.
#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    len: u32,
    crc: u32,
}

impl Place {
    fn decode(stored: &[u8]) -> Option<Self> {
        let bits = u128::from_le_bytes(stored.strip_prefix(&[PACKED])?.try_into().ok()?);
        Some(Self { offset: (bits >> 64) as u64, len: (bits >> 32) as u32, crc: bits as u32 })
    }

    fn encode(self) -> Vec<u8> {
        let bits =
            u128::from(self.offset) << 64 | u128::from(self.len) << 32 | u128::from(self.crc);
        [&[PACKED][..], &bits.to_le_bytes()].concat()
    }
}

/// A pack that can be read.
struct Reader {
    file: BufReader<File>,
    len: u64,
    position: u64,
}

impl Reader {
    fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let len = file.metadata().ok()?.len();
        Some(Self { file: BufReader::with_capacity(BUFFER_BYTES, file), len, position: 0 })
    }

    fn read(&mut self, Place { offset, len, crc }: Place) -> Option<Vec<u8>> {
        let end = offset.checked_add(len.into()).filter(|end| *end <= self.len)?;
        let (mut value, from) = (vec![0; len as usize], std::mem::replace(&mut self.position, end));
        self.file.seek_relative(offset as i64 - from as i64).ok()?;
        self.file.read_exact(&mut value).ok()?;
        (crc32fast::hash(&value) == crc).then_some(value)
    }
}

struct Writer {
    file: BufWriter<File>,
    len: u64,
}

impl Writer {
    fn open(path: &Path) -> io::Result<Self> {
        let file = turnseal_platform::private_file().append(true).create(true).open(path)?;
        Ok(Self { len: file.metadata()?.len(), file: BufWriter::with_capacity(BUFFER_BYTES, file) })
    }

    /// Returns what sled is to hold for `value`.
    fn add(&mut self, value: &[u8]) -> io::Result<Vec<u8>> {
        if value.len() <= INLINE_BYTES_MAX {
            return Ok([&[INLINE], value].concat());
        }
        let len = u32::try_from(value.len()).map_err(io::Error::other)?;
        let place = Place { offset: self.len, len, crc: crc32fast::hash(value) };
        self.file.write_all(value)?;
        self.len += u64::from(len);
        Ok(place.encode())
    }
}

/// Rounds a length down, in steps of at most a quarter. Compaction is tried when this grows.
fn magnitude(len: u64) -> u64 {
    let len = len.max(COMPACTED_BYTES_MIN);
    len & u64::MAX << (len.ilog2() - 2)
}

impl SledTables<'_> {
    /// A table's name is in hex, as a host can choose it.
    fn path(&self, table: &str) -> PathBuf {
        self.folder.join(PACKS).join(hex::encode(table))
    }

    pub(crate) fn get(&self, table: &str, key: &[u8]) -> sled::Result<Option<Vec<u8>>> {
        let stored = self.tree.get(full_key(table, key))?;
        Ok(stored.and_then(|stored| match Place::decode(&stored) {
            Some(place) => Reader::open(&self.path(table))?.read(place),
            None => Some(stored.strip_prefix(&[INLINE])?.to_vec()),
        }))
    }

    pub(crate) fn scan(&self, table: &str) -> sled::Result<Pairs> {
        let (prefix, mut rows, mut places) = (full_key(table, &[]), Vec::new(), Vec::new());
        for pair in self.tree.scan_prefix(&prefix) {
            let (key, stored) = pair?;
            places.extend(Place::decode(&stored).map(|place| (place, rows.len())));
            let inline = stored.strip_prefix(&[INLINE]).map(<[u8]>::to_vec);
            rows.push((key[prefix.len()..].to_vec(), inline));
        }
        if let Some(mut pack) = Reader::open(&self.path(table)) {
            places.sort_unstable_by_key(|(place, _)| place.offset);
            places.into_iter().for_each(|(place, at)| rows[at].1 = pack.read(place));
        }
        Ok(rows.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }

    pub(crate) fn write(&self, rows: Vec<Row>) -> sled::Result<()> {
        create_private_dir(&self.folder.join(PACKS))?;
        let mut tables = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Row { table, key, value } in rows {
            tables.entry(table).or_default().insert(key, value);
        }
        for (table, rows) in tables {
            let mut pack = Writer::open(&self.path(table))?;
            let before = pack.len;
            for (key, value) in rows {
                match value {
                    Some(value) => self.tree.insert(full_key(table, &key), pack.add(&value)?)?,
                    None => self.tree.remove(full_key(table, &key))?,
                };
            }
            let Writer { file, len } = pack;
            drop(file.into_inner().map_err(io::Error::from)?);
            if magnitude(len) > magnitude(before) {
                self.compact(table, len)?;
            }
        }
        self.tree.flush().map(drop)
    }

    /// Copies a pack of `len` bytes without its replaced values, if those are a third of it.
    fn compact(&self, table: &str, len: u64) -> sled::Result<()> {
        let mut rows = Vec::new();
        for pair in self.tree.scan_prefix(full_key(table, &[])) {
            let (key, stored) = pair?;
            rows.extend(Place::decode(&stored).map(|place| (key, place)));
        }
        if rows.iter().map(|(_, place)| u64::from(place.len)).sum::<u64>() > len / 3 * 2 {
            return Ok(());
        }
        let (path, draft) = (self.path(table), self.path(table).with_extension("new"));
        drop(fs::remove_file(&draft));
        let (mut old, mut new) = (Reader::open(&path), Writer::open(&draft)?);
        for (key, place) in rows {
            match old.as_mut().and_then(|old| old.read(place)) {
                Some(value) => self.tree.insert(key, new.add(&value)?)?,
                None => self.tree.remove(key)?,
            };
        }
        drop((old, new.file.into_inner().map_err(io::Error::from)?));
        Ok(fs::rename(draft, path)?)
    }
}

/// The keys and values of a table, in order.
pub(crate) type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

pub(crate) fn full_key(table: &str, key: &[u8]) -> Vec<u8> {
    [table.as_bytes(), &[0], key].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tables(test: impl FnOnce(&SledTables)) {
        let (folder, db) = (tempfile::tempdir().unwrap(), sled::Config::new().temporary(true));
        test(&SledTables { tree: &db.open().unwrap(), folder: folder.path() });
    }

    fn row(key: u8, value: Option<Vec<u8>>) -> Row {
        Row { table: "a/../b", key: vec![key], value }
    }

    #[test]
    fn a_pack_stays_near_the_size_of_its_current_values() {
        with_tables(|tables| {
            tables.write(vec![row(0, Some(vec![7; 200])), row(1, Some(vec![8]))]).unwrap();
            for round in 0..100 {
                tables.write(vec![row(2, None), row(2, Some(vec![round; 1 << 20]))]).unwrap();
                assert!(tables.path("a/../b").metadata().unwrap().len() < 2 << 20);
            }
            let values = [vec![7; 200], vec![8], vec![99; 1 << 20]];
            assert!(
                tables.scan("a/../b").unwrap()
                    == Vec::from_iter((0..).map(|key| vec![key]).zip(values))
            );
        });
    }

    #[test]
    fn a_changed_or_cut_value_is_a_miss_and_costs_no_other() {
        with_tables(|tables| {
            tables.write((0..3).map(|key| row(key, Some(vec![key; 200]))).collect()).unwrap();
            let mut bytes = fs::read(tables.path("a/../b")).unwrap();
            bytes[199] ^= 1;
            fs::write(tables.path("a/../b"), &bytes[..599]).unwrap();
            assert_eq!(tables.scan("a/../b").unwrap(), [(vec![1], vec![1; 200])]);
            tables.write(vec![row(0, Some(vec![9; 200]))]).unwrap();
            let get = |key| tables.get("a/../b", &[key]).unwrap();
            assert_eq!([0, 1, 2].map(get), [Some(vec![9; 200]), Some(vec![1; 200]), None]);
        });
    }
}
