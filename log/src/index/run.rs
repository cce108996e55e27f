//! A *run*: an immutable file of rows in key order.
//!
//! It is a B-tree, written from the leaves up, and ends with the root's place. A place holds the CRC
//! of what it points to. Large values lie outside the leaves, so that a lookup reads only its own.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use bytes::{Buf, BufMut, Bytes};

use super::rows::Keys;
use crate::threads::locked;

const NODE_BYTES: usize = 8 << 10;
const INLINE_BYTES_MAX: usize = 2 << 10;
/// Leaves are kept while so few nodes are, as a query looks up many neighbouring keys.
const KEPT_NODES_MAX: usize = 48;
const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// The last bytes of the file. Change them with the layout.
const MAGIC: &[u8; 8] = b"ts-run-1";
const FOOTER_BYTES: u64 = 16 + MAGIC.len() as u64;

const DELETED: u8 = 0;
const INLINE: u8 = 1;
const ELSEWHERE: u8 = 2;

/// A key, and its value unless it is deleted.
pub(super) type Entry = (Bytes, Option<Bytes>);

pub(super) fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the cache is damaged")
}

pub(super) fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    offset: u64,
    len: u32,
    crc: u32,
}

impl Place {
    fn put(self, out: &mut Vec<u8>) {
        out.put_u64_le(self.offset);
        out.put_u32_le(self.len);
        out.put_u32_le(self.crc);
    }

    fn take(bytes: &mut impl Buf) -> Option<Self> {
        let (offset, len) = (bytes.try_get_u64_le().ok()?, bytes.try_get_u32_le().ok()?);
        Some(Self { offset, len, crc: bytes.try_get_u32_le().ok()? })
    }

    fn end(self) -> u64 {
        self.offset.saturating_add(self.len.into())
    }
}

#[derive(Clone)]
enum Value {
    Deleted,
    Inline(Bytes),
    Elsewhere(Place),
}

/// A leaf has level 0. Any other node holds each child's first key and place.
#[derive(Default)]
struct Node {
    level: u8,
    entries: Vec<(Bytes, Value)>,
}

impl Node {
    fn parse(mut bytes: Bytes) -> Option<Self> {
        let sized = |bytes: &mut Bytes| {
            let len = bytes.try_get_u32_le().ok()? as usize;
            (len <= bytes.len()).then(|| bytes.split_to(len))
        };
        let (level, mut entries) = (bytes.try_get_u8().ok()?, Vec::new());
        while !bytes.is_empty() {
            let key = sized(&mut bytes)?;
            let value = match bytes.try_get_u8().ok()? {
                DELETED => Value::Deleted,
                INLINE => Value::Inline(sized(&mut bytes)?),
                ELSEWHERE => Value::Elsewhere(Place::take(&mut bytes)?),
                _ => return None,
            };
            entries.push((key, value));
        }
        entries.is_sorted_by(|a, b| a.0 < b.0).then_some(Self { level, entries })
    }
}

pub(super) struct Run {
    file: Mutex<File>,
    pub(super) len: u64,
    root: Arc<Node>,
    /// The nodes above the leaves that have been read, and the first leaves.
    nodes: Mutex<HashMap<Place, Arc<Node>>>,
}

impl Run {
    pub(super) fn open(mut file: File) -> io::Result<Self> {
        let (len, mut footer) = (file.metadata()?.len(), [0; FOOTER_BYTES as usize]);
        let end = len.checked_sub(FOOTER_BYTES).ok_or_else(damaged)?;
        file.seek(SeekFrom::Start(end))?;
        file.read_exact(&mut footer)?;
        let root = footer.strip_suffix(MAGIC).and_then(|mut place| Place::take(&mut place));
        let root = root.filter(|root| root.end() == end).ok_or_else(damaged)?;
        let run = Self { file: file.into(), len, root: Arc::default(), nodes: Mutex::default() };
        Ok(Self { root: run.node(root)?, ..run })
    }

    fn read(&self, place: Place) -> io::Result<Bytes> {
        if place.end() > self.len {
            return Err(damaged());
        }
        let (mut bytes, mut file) = (vec![0; place.len as usize], locked(&self.file));
        file.seek(SeekFrom::Start(place.offset))?;
        file.read_exact(&mut bytes)?;
        drop(file);
        if crc32fast::hash(&bytes) == place.crc { Ok(bytes.into()) } else { Err(damaged()) }
    }

    fn node(&self, place: Place) -> io::Result<Arc<Node>> {
        if let Some(node) = locked(&self.nodes).get(&place) {
            return Ok(node.clone());
        }
        let node = Arc::new(Node::parse(self.read(place)?).ok_or_else(damaged)?);
        let mut nodes = locked(&self.nodes);
        if node.level > 0 || nodes.len() < KEPT_NODES_MAX {
            nodes.insert(place, node.clone());
        }
        Ok(node)
    }

    fn load(&self, value: Value) -> io::Result<Option<Bytes>> {
        match value {
            Value::Deleted => Ok(None),
            Value::Inline(bytes) => Ok(Some(bytes)),
            Value::Elsewhere(place) => self.read(place).map(Some),
        }
    }
}

/// Walks a range of a run. After a damaged node it goes on with the next.
struct Cursor<'a> {
    run: &'a Run,
    keys: &'a Keys,
    /// The nodes from the root down, each with its next entry and the key at which it must end.
    path: Vec<(Arc<Node>, usize, Option<Bytes>)>,
}

impl<'a> Cursor<'a> {
    fn new(run: &'a Run, keys: &'a Keys) -> Self {
        let mut cursor = Self { run, keys, path: Vec::new() };
        cursor.enter(run.root.clone(), None);
        cursor
    }

    fn enter(&mut self, node: Arc<Node>, end: Option<Bytes>) {
        let start = &self.keys.start[..];
        let next = match node.level {
            0 => node.entries.partition_point(|(key, _)| &key[..] < start),
            _ => node.entries.partition_point(|(key, _)| &key[..] <= start).saturating_sub(1),
        };
        self.path.push((node, next, end));
    }

    /// Enters a child, if it keeps to its bounds. A row out of order could be seen by a query's scan
    /// and missed by verification's lookup.
    fn descend(
        &mut self,
        level: u8,
        (first, value): (Bytes, Value),
        end: Option<Bytes>,
    ) -> io::Result<()> {
        let Value::Elsewhere(place) = value else { return Err(damaged()) };
        let node = self.run.node(place)?;
        let fits = node.level == level
            && node.entries.first().is_some_and(|(key, _)| *key == first)
            && node.entries.last().zip(end.as_ref()).is_none_or(|((key, _), end)| key < end);
        fits.then(|| self.enter(node, end)).ok_or_else(damaged)
    }
}

impl Iterator for Cursor<'_> {
    type Item = io::Result<(Bytes, Value)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (node, next, end) = self.path.last_mut()?;
            let entry = node.entries.get(*next).filter(|(key, _)| key[..] < self.keys.end[..]);
            let Some(entry) = entry.cloned() else {
                self.path.pop();
                continue;
            };
            *next += 1;
            let Some(level) = node.level.checked_sub(1) else { return Some(Ok(entry)) };
            let end = node.entries.get(*next).map(|(key, _)| key).or(end.as_ref()).cloned();
            if let Err(error) = self.descend(level, entry, end) {
                return Some(Err(error));
            }
        }
    }
}

/// The value of `key` in the last of `runs` that has the key.
pub(super) fn lookup(runs: &[Arc<Run>], key: &[u8]) -> io::Result<Option<Bytes>> {
    let keys = key.to_vec()..[key, &[0]].concat();
    for run in runs.iter().rev() {
        if let Some(entry) = Cursor::new(run, &keys).next() {
            return run.load(entry?.1);
        }
    }
    Ok(None)
}

/// The entries in a range, each from the last of `runs` that has its key.
pub(super) fn merged<'a>(
    runs: &'a [Arc<Run>],
    keys: &'a Keys,
) -> impl Iterator<Item = io::Result<Entry>> {
    let mut cursors = Vec::from_iter(runs.iter().map(|run| Cursor::new(run, keys).peekable()));
    std::iter::from_fn(move || {
        let heads = cursors.iter_mut().enumerate().rev();
        // An error has no key, and so comes first.
        let heads = heads.filter_map(|(at, cursor)| {
            Some((at, cursor.peek()?.as_ref().ok().map(|(key, _)| key)))
        });
        let (at, _) = heads.min_by(|a, b| a.1.cmp(&b.1))?;
        Some(cursors[at].next()?.and_then(|(key, value)| {
            for older in &mut cursors[..at] {
                older.next_if(|entry| entry.as_ref().is_ok_and(|(other, _)| *other == key));
            }
            Ok((key, runs[at].load(value)?))
        }))
    })
}

/// Writes a run of these rows, which must be in key order.
pub(super) fn write<B: AsRef<[u8]>>(
    file: &File,
    rows: impl Iterator<Item = io::Result<(B, Option<B>)>>,
) -> io::Result<()> {
    let out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
    let mut writer = Writer { out, len: 0, node: vec![0], first: None, nodes: Vec::new() };
    for row in rows {
        let (key, value) = row?;
        match value.as_ref().map(AsRef::as_ref) {
            None => writer.begin(key.as_ref(), DELETED)?,
            Some(value) if value.len() <= INLINE_BYTES_MAX => {
                writer.begin(key.as_ref(), INLINE)?;
                writer.put_sized(value)?;
            }
            Some(value) => {
                let place = writer.append(value)?;
                writer.point(key.as_ref(), place)?;
            }
        }
    }
    loop {
        writer.end_node()?;
        if let [(_, root)] = &writer.nodes[..] {
            let mut footer = Vec::new();
            root.put(&mut footer);
            writer.append(&[&footer[..], MAGIC].concat())?;
            return writer.out.flush();
        }
        writer.node[0] += 1;
        for (first, place) in std::mem::take(&mut writer.nodes) {
            writer.point(&first, place)?;
        }
    }
}

/// Writes one level of the tree after another.
struct Writer<'a> {
    out: BufWriter<&'a File>,
    len: u64,
    /// The unfinished node, which begins with its level, and its first key.
    node: Vec<u8>,
    first: Option<Vec<u8>>,
    /// The level's finished nodes.
    nodes: Vec<(Vec<u8>, Place)>,
}

impl Writer<'_> {
    fn append(&mut self, bytes: &[u8]) -> io::Result<Place> {
        let len = bytes.len().try_into().map_err(io::Error::other)?;
        let place = Place { offset: self.len, len, crc: crc32fast::hash(bytes) };
        self.len = place.end();
        self.out.write_all(bytes).map(|()| place)
    }

    fn put_sized(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.node.put_u32_le(bytes.len().try_into().map_err(io::Error::other)?);
        self.node.extend_from_slice(bytes);
        Ok(())
    }

    /// Begins an entry. The first key does not count towards a node's size, so that a node has two
    /// children however long their keys are.
    fn begin(&mut self, key: &[u8], kind: u8) -> io::Result<()> {
        if self.first.as_ref().is_some_and(|first| self.node.len() >= first.len() + NODE_BYTES) {
            self.end_node()?;
        }
        self.first.get_or_insert_with(|| key.to_vec());
        self.put_sized(key).map(|()| self.node.push(kind))
    }

    fn point(&mut self, key: &[u8], place: Place) -> io::Result<()> {
        self.begin(key, ELSEWHERE).map(|()| place.put(&mut self.node))
    }

    fn end_node(&mut self) -> io::Result<()> {
        let level = vec![self.node[0]];
        let node = std::mem::replace(&mut self.node, level);
        let place = self.append(&node)?;
        self.nodes.push((self.first.take().unwrap_or_default(), place));
        Ok(())
    }
}
