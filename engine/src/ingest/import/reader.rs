//! Reads a file's bytes, decompresses them, and cuts them into records.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;
use turnseal_core::{RECORD_BYTES_MAX, Source, SourceRole};
use turnseal_formats::{Encoding, is_row_track};

use super::candidate::Candidate;

/// The input of one chunk. Larger ones compress little better, and make a page slower.
const BLOCK_BYTES: usize = 1 << 20;
/// Shorter lines, such as blank ones, share a record with the next line.
const RECORD_BYTES_MIN: usize = 8;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// A compressed file may unpack to this much, and to [`EXPANSION_MAX`] times its size on top.
const PLAIN_BYTES_FREE: u64 = 160 << 20;
/// Sessions compress 5 to 20 times.
const EXPANSION_MAX: u64 = 200;

pub(super) fn is_compressed(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(ZSTD_MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start == ZSTD_MAGIC)
}

/// Refuses a decompression bomb before any of it is stored.
pub(super) fn check_expansion(file: &Candidate) -> io::Result<()> {
    let mut packed =
        BufReader::with_capacity(ZSTD_MAGIC.len(), File::open(&file.path)?.take(file.bytes));
    if !packed.fill_buf()?.starts_with(&ZSTD_MAGIC) {
        return Ok(());
    }
    let limit = PLAIN_BYTES_FREE + EXPANSION_MAX * file.bytes;
    // A fault in the file is for the import to report, after what comes before it.
    match io::copy(&mut zstd::Decoder::new(packed)?.take(limit), &mut io::sink()) {
        Ok(read) if read == limit => {
            Err(io::Error::other(format!("it unpacks to more than {EXPANSION_MAX} times its size")))
        }
        _ => Ok(()),
    }
}

/// Reads again the payloads that an import made of this span of a source's file, for `repair`.
pub(in crate::ingest) fn reread(source: &[u8], span: Range<u64>) -> Option<Vec<Bytes>> {
    let source = serde_json::from_slice(source).ok().filter(|source| !is_row_track(source));
    let Source { path, role, .. } = source?;
    Path::new(&path).is_file().then_some(())?;
    let mut reader = FileReader::of(File::open(path).ok()?, role).ok()?;
    io::copy(&mut reader.by_ref().take(span.start), &mut io::sink()).ok()?;
    reader.bytes = Box::new(reader.bytes.take(span.end - span.start));
    let blocks = std::iter::from_fn(|| reader.next_block().ok().filter(|block| !block.is_empty()));
    Some(blocks.flatten().collect())
}

pub(super) struct FileReader {
    bytes: Box<dyn Read + Send>,
    /// `None` for a file that is not cut at lines.
    encoding: Option<Encoding>,
    offset: u64,
    /// The start of a line that the last block did not hold whole.
    carried: Vec<u8>,
    /// An error that came after bytes that have yet to be handed over.
    failure: Option<io::Error>,
}

impl FileReader {
    /// Reads no further than the file reached when it was found, so that a writer cannot keep it going.
    pub(super) fn open(file: &Candidate, role: SourceRole) -> io::Result<Self> {
        if let Some(new_part) = &file.new_part {
            return Self::of(io::Cursor::new(new_part.clone()), role);
        }
        let whole = Self::of(File::open(&file.path)?.take(file.bytes), role)?;
        match file.part.as_ref().map(|spans| Vec::from(&**spans).into_iter()) {
            Some(spans) => Self::of(Part { whole, spans, left: 0..0 }, role),
            None => Ok(whole),
        }
    }

    /// A reader that stands at `offset`, unless the file is not plain UTF-8 or is only partly wanted.
    pub(super) fn open_at(file: &Candidate, offset: u64) -> io::Result<Option<Self>> {
        let (mut opened, mut start) = (File::open(&file.path)?, [0; 2]);
        opened.read_exact(&mut start)?;
        let is_whole = file.part.is_none() && file.new_part.is_none();
        if start[0] != b'{' || Encoding::of(&start) != Encoding::Utf8 || !is_whole {
            return Ok(None);
        }
        opened.seek(SeekFrom::Start(offset))?;
        let bytes = Box::new(opened.take(file.bytes.saturating_sub(offset)));
        Ok(Some(Self {
            bytes,
            encoding: Some(Encoding::Utf8),
            offset,
            carried: Vec::new(),
            failure: None,
        }))
    }

    fn of(file: impl Read + Send + 'static, role: SourceRole) -> io::Result<Self> {
        let mut plain = BufReader::new(file);
        let is_transcript = role.is_conversation();
        let mut bytes: Box<dyn Read + Send> =
            if is_transcript && plain.fill_buf()?.starts_with(&ZSTD_MAGIC) {
                Box::new(zstd::Decoder::with_buffer(plain)?)
            } else {
                Box::new(plain)
            };
        let mut start = Vec::new();
        bytes.by_ref().take(2).read_to_end(&mut start)?;
        let encoding = is_transcript.then(|| Encoding::of(&start));
        let bytes = Box::new(io::Cursor::new(start).chain(bytes));
        Ok(Self { bytes, encoding, offset: 0, carried: Vec::new(), failure: None })
    }

    /// The payloads of about a block, or none at the end of the file. A line that no record can
    /// hold is cut into full ones and a rest.
    pub(super) fn next_block(&mut self) -> io::Result<Vec<Bytes>> {
        let mut block = std::mem::take(&mut self.carried);
        let mut ends = Vec::new();
        // An earlier import can have stopped within a UTF-16 unit.
        let is_wide = self.encoding.is_some_and(|encoding| encoding != Encoding::Utf8);
        let skew = usize::from(is_wide && (self.offset - block.len() as u64) % 2 == 1);
        while ends.is_empty() {
            let searched = block.len();
            let is_last = self.fill(&mut block)?;
            let mut start = skew.min(block.len());
            while let Some(encoding) = self.encoding
                && let Some(length) =
                    encoding.line_end(&block[start..], searched.saturating_sub(start))
            {
                start += length;
                ends.extend(
                    (ends.is_empty() && start > RECORD_BYTES_MAX).then_some(RECORD_BYTES_MAX),
                );
                if start - ends.last().unwrap_or(&0) >= RECORD_BYTES_MIN {
                    ends.push(start);
                }
            }
            ends.extend(
                (ends.is_empty() && block.len() > RECORD_BYTES_MAX).then_some(RECORD_BYTES_MAX),
            );
            if (is_last || self.encoding.is_none()) && ends.last().unwrap_or(&0) < &block.len() {
                ends.push(block.len());
            }
            if is_last {
                break;
            }
        }
        self.carried = block[ends.last().copied().unwrap_or(0)..].to_vec();
        let (block, starts) = (Bytes::from(block), [0].into_iter().chain(ends.clone()));
        Ok(starts.zip(ends).map(|(start, end)| block.slice(start..end)).collect())
    }

    /// Adds a block's worth, and returns whether the file ended.
    fn fill(&mut self, block: &mut Vec<u8>) -> io::Result<bool> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let before = block.len();
        block.reserve(BLOCK_BYTES);
        match self.take(BLOCK_BYTES as u64).read_to_end(block) {
            Ok(read) => Ok(read < BLOCK_BYTES),
            Err(failure) if block.len() > before => {
                self.failure = Some(failure);
                Ok(false)
            }
            Err(failure) => Err(failure),
        }
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer)?;
        self.offset += read as u64;
        Ok(read)
    }
}

/// Reads only these spans, which are in order.
struct Part<R> {
    whole: R,
    spans: std::vec::IntoIter<Range<u64>>,
    /// What is left of the current span, which starts where `whole` stands.
    left: Range<u64>,
}

impl<R: Read> Read for Part<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left.is_empty() {
            let Some(span) = self.spans.next() else { return Ok(0) };
            let gap = span.start.saturating_sub(self.left.end);
            io::copy(&mut self.whole.by_ref().take(gap), &mut io::sink())?;
            self.left = span;
        }
        let read = self.whole.by_ref().take(self.left.end - self.left.start).read(buffer)?;
        self.left.start += read as u64;
        Ok(read)
    }
}

/// Whether a last line without its line feed looks like the start of a longer JSON value.
pub(super) fn is_unfinished(line: &[u8]) -> bool {
    let text = || line.iter().copied().filter(|byte| matches!(byte, 1..0x80)).collect::<Vec<u8>>();
    // A full record is the start of a longer line, whose rest follows at once.
    line.len() < RECORD_BYTES_MAX
        && !line.ends_with(b"\n")
        && !line.ends_with(b"\n\0")
        && serde_json::from_slice::<serde::de::IgnoredAny>(&text())
            .is_err_and(|error| error.is_eof())
}
