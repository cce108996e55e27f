use super::*;

fn sound(body: &[u8]) -> Vec<u8> {
    encode(Kind::Chunk, &"meta", body).unwrap()
}

/// The offsets of the sound frames, of the faults, and of a torn end.
fn scanned(bytes: &[u8], bodies: Bodies) -> (Vec<u64>, Vec<u64>, Option<u64>) {
    let (bytes, end) = (Bytes::copy_from_slice(bytes), bytes.len() as u64);
    let read =
        |at: u64, len: u64| Ok(bytes.slice(at.min(end) as usize..(at + len).min(end) as usize));
    let scanner = Scanner { read: &read, place: &String::new, kind: Kind::Chunk, bodies, end };
    let Scan::<String> { frames, faults, torn } = scanner.scan(0).unwrap();
    let faults = faults.iter().map(|fault| fault.offset).collect();
    (frames.iter().map(|frame| frame.offset).collect(), faults, torn.map(|fault| fault.offset))
}

/// A header that passes its CRC after `edit`.
fn forged(edit: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut frame = sound(b"body");
    edit(&mut frame);
    let crc = crc32fast::hash(&frame[..22]).to_le_bytes();
    frame[22..26].copy_from_slice(&crc);
    frame
}

#[test]
fn a_frame_reads_back_only_as_its_own_kind() {
    let frame = sound(b"body");
    assert_eq!(decode(Kind::Chunk, &frame), Some(("meta".to_owned(), "body".into())));
    assert_eq!(decode::<String>(Kind::Batch, &frame), None);
    assert!(begins(Kind::Chunk, &frame) && !begins(Kind::Batch, &frame));
    assert!(!begins(Kind::Chunk, &forged(|frame| frame[0] = 0)));
    assert_eq!(first(&frame.repeat(2)), Some(&frame[..]));
}

#[test]
fn a_header_needs_its_mark_a_bounded_length_and_a_known_version() {
    assert!(Header::parse(&forged(|frame| frame[3] = 0)).is_none());
    for (len, is_taken) in [(320_u32 << 20, true), ((320 << 20) + 1, false)] {
        let frame = forged(|frame| frame[14..18].copy_from_slice(&len.to_le_bytes()));
        assert_eq!(Header::parse(&frame).is_some(), is_taken);
    }
    let newer = forged(|frame| frame[4] = FORMAT + 1);
    assert!(
        check_version(&sound(b""), "").is_ok() && decode::<String>(Kind::Chunk, &newer).is_none()
    );
    assert!(matches!(check_version(&newer, ""), Err(Error::Newer { version: 4, .. })));
}

#[test]
fn any_one_changed_byte_is_found_and_corrected() {
    let frame = sound(b"body");
    for (at, bits) in (0..frame.len()).flat_map(|at| [1, 0x80, 0xA5].map(|bits| (at, bits))) {
        let mut bytes = [b"xyz", &frame[..], b"more"].concat();
        bytes[3 + at] ^= bits;
        assert_eq!(decode::<String>(Kind::Chunk, &bytes[3..3 + frame.len()]), None);
        assert_eq!(meta_of::<String>(&bytes[3..]).is_some(), at >= frame.len() - 4);
        assert_eq!(starts(&bytes), [3]);
        let changed = bytes.clone();
        assert_eq!((correct(&mut bytes[3..], |_| false), &bytes), (None, &changed));
        assert_eq!(correct(&mut bytes[3..], |found| found == frame), Some(frame.len()));
        assert_eq!(bytes[3..3 + frame.len()], frame);
    }
}

#[test]
fn only_a_fault_at_the_end_counts_as_torn() {
    let len = sound(b"body").len() as u64;
    for at in 0..3 * len {
        let mut bytes = sound(b"body").repeat(3);
        let (whole, bad) = (Vec::from_iter((0..at / len).map(|n| n * len)), at / len * len);
        let cut = scanned(&bytes[..at as usize], Bodies::Last);
        assert_eq!(cut, (whole, vec![], (at > bad).then_some(bad)));

        bytes[at as usize] ^= 1;
        let others = Vec::from_iter([0, len, 2 * len].into_iter().filter(|start| *start != bad));
        let (faults, torn) = if bad == 2 * len { (vec![], Some(bad)) } else { (vec![bad], None) };
        let found = (others, faults, torn);
        assert_eq!(scanned(&bytes, Bodies::All), found);
        let is_unread = torn.is_none() && at - bad >= len - 4;
        assert_eq!(scanned(&bytes, Bodies::Last) != found, is_unread);
    }
}

#[test]
fn the_frame_after_a_long_fault_is_found_wherever_it_begins() {
    for start in [1, (1 << 20) - 9, 1 << 20, (1 << 20) + 1, (1 << 20) + 9, (2 << 20) + 50] {
        let bytes = [vec![0; start], sound(b"")].concat();
        assert_eq!(scanned(&bytes, Bodies::All), (vec![start as u64], vec![0], None));
    }
}
