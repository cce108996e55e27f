//! The tables of a local store, against a map, damage, other writers and redaction.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::{Handle, Index, Keyspace, TableFolder};
use crate::disk::{Disk, File, Folder, LockMode};
use crate::{Error, Patience, Row};

struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(Folder(self.0.path().to_owned()))
    }

    /// As another process would have it.
    fn index(&self) -> Index {
        Index::Folder(TableFolder::new(self.0.path().join("index"), &self.disk()))
    }

    fn tables(&self) -> Handle {
        self.index().tables()
    }

    fn files(&self) -> Vec<PathBuf> {
        let list = |folder| fs::read_dir(folder).into_iter().flatten().map(|e| e.unwrap().path());
        let mut files = Vec::from_iter(list(self.0.path().join("index")).flat_map(list));
        files.sort();
        files
    }

    fn bytes(&self) -> u64 {
        self.files().iter().map(|file| file.metadata().unwrap().len()).sum()
    }
}

fn row(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Row {
    Row { table: "t", key: key.as_ref().to_vec(), value: Some(value.as_ref().to_vec()) }
}

#[test]
fn the_tables_are_a_map_whatever_the_sizes_of_keys_and_values() {
    let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(1));
    let key = |n: u16| {
        [n.to_be_bytes().to_vec(), vec![7; usize::from(n.is_multiple_of(97)) << 14]].concat()
    };
    let mut model = BTreeMap::new();
    for round in 0..80 {
        let (tables, mut rows) = (site.tables(), Vec::new());
        for _ in 0..[1, 5, 600][random.usize(..3)] {
            let (table, key) = (["t", "tt"][random.usize(..2)], key(random.u16(..1500)));
            let len = [0, 9, 300, 2048, 2049][random.usize(..5)];
            let value = (random.u8(..4) > 0).then(|| vec![round; len]);
            model.insert((table, key.clone()), value.clone());
            rows.push(Row { table, key, value });
        }
        tables.put(rows);
        for tables in [tables, site.index().copy()] {
            for key in (0..20).map(|_| key(random.u16(..1500))) {
                assert!(tables.value("t", &key) == model.get(&("t", key)).cloned().flatten());
            }
            let of_table = model.iter().filter(|((table, _), _)| *table == "t");
            let rows = of_table.filter_map(|((_, key), value)| Some((key.clone(), value.clone()?)));
            assert!(tables.rows("t", &[], usize::MAX) == Vec::from_iter(rows));
        }
        assert!(site.files().len() < 12);
    }
}

#[test]
fn the_files_stay_few_and_near_the_size_of_the_current_rows_even_if_a_merger_is_stopped() {
    let site = Site::new();
    for round in 0..30 {
        site.tables().put(vec![row("large", vec![round; 100_000])]);
        assert!(site.bytes() < 400_000);
    }
    let _stopped = File::new(&site.disk(), "locks/merge").lock(LockMode::TryWrite).unwrap();
    for round in 0..100_u8 {
        site.tables().put(vec![row([round], "small")]);
        assert!(site.files().len() <= 32);
    }
    assert_eq!(site.tables().rows("t", &[], usize::MAX).len(), 101);
}

#[test]
fn writers_at_once_lose_nothing_and_readers_see_each_write_whole_and_in_order() {
    let site = &Site::new();
    site.tables();
    std::thread::scope(|scope| {
        for writer in 0..4_u8 {
            scope.spawn(move || {
                for round in 0..50 {
                    site.tables().put(vec![row([writer], [round]), row([writer, round], "")]);
                    let rows = site.tables().rows("t", &[], usize::MAX);
                    assert!(rows.contains(&(vec![writer], vec![round])));
                    for of_one in rows.chunk_by(|a, b| a.0[0] == b.0[0]) {
                        assert_eq!(usize::from(of_one[0].1[0]) + 2, of_one.len());
                    }
                }
            });
        }
    });
}

#[test]
fn damage_never_shows_an_older_row_and_the_tables_recover() {
    type Spoil = fn(&PathBuf, Vec<u8>, usize);
    let spoils: [Spoil; 3] = [
        |file, mut bytes, at| {
            bytes[at] ^= 1;
            fs::write(file, bytes).unwrap();
        },
        |file, bytes, at| fs::write(file, &bytes[..at]).unwrap(),
        |file, _, _| fs::remove_file(file).unwrap(),
    ];
    let site = Site::new();
    for (spoil, from_end) in spoils.iter().flat_map(|s| (1..90).step_by(4).map(move |n| (s, n))) {
        site.tables().put(vec![row("a", "old"), row("b", "old")]);
        site.tables().put(vec![row("a", [1; 3000]), Row { value: None, ..row("b", "") }]);
        site.tables().put(vec![row("c", "")]);
        let file = &site.files()[1];
        let bytes = fs::read(file).unwrap();
        let at = bytes.len() - from_end;
        spoil(file, bytes, at);

        let (before, copy) = (site.files(), site.index().copy());
        assert_eq!([copy.value("t", b"a"), copy.value("t", b"b")], [None, None]);
        assert_eq!(site.files(), before);
        let tables = site.tables();
        assert_eq!(
            (tables.rows("t", &[], usize::MAX), tables.value("t", b"c")),
            (Vec::new(), None)
        );
        assert_eq!(site.files(), [""; 0].map(PathBuf::from));
    }
}

#[test]
fn one_damaged_row_hides_no_other_from_verification() {
    let site = Site::new();
    site.tables().put(vec![row("a", [1; 3000]), row("b", "doctored")]);
    let mut bytes = fs::read(&site.files()[0]).unwrap();
    bytes[0] ^= 1;
    fs::write(&site.files()[0], bytes).unwrap();
    let copy = site.index().copy();
    assert_eq!(copy.value("t", b"a"), None);
    assert_eq!(copy.value("t", b"b").unwrap(), b"doctored");
    assert_eq!(copy.rows("t", &[], usize::MAX).len(), 1);
}

#[test]
fn clearing_waits_for_no_handle_and_none_from_before_can_write() {
    let site = Site::new();
    for index in [site.index(), Index::Open(Keyspace::default())] {
        let (idle, busy) = (index.tables(), index.tables());
        busy.put(vec![row("a", "secret")]);
        index.clear(&Patience::default()).unwrap();
        idle.put(vec![row("b", "secret")]);
        index.tables().put(vec![row("c", "new")]);
        busy.put(vec![row("d", "secret")]);
        assert_eq!(index.tables().rows("t", &[], usize::MAX), [(b"c".to_vec(), b"new".to_vec())]);
    }
    assert_eq!(site.files().len(), 1);
}

#[test]
fn a_redaction_by_an_earlier_release_ends_the_epoch_too() {
    let site = Site::new();
    let tables = site.tables();
    tables.put(vec![row("a", "secret")]);
    fs::remove_dir_all(site.0.path().join("index")).unwrap();
    tables.put(vec![row("b", "secret")]);
    assert!(!site.0.path().join("index").exists());
    assert_eq!(tables.rows("t", &[], usize::MAX).len(), 2);
}

#[test]
fn an_earlier_releases_cache_goes_with_the_first_use_and_each_clearing_but_not_with_a_copy() {
    let site = Site::new();
    let [db, packs] = ["index/db", "index/packs"].map(|name| site.0.path().join(name));
    for is_first_use in [true, false] {
        fs::create_dir_all(packs.join("00")).and_then(|()| fs::write(&db, "text")).unwrap();
        site.index().copy().put(vec![row("a", "")]);
        assert!(db.exists() && site.files() == [packs.join("00")]);
        if is_first_use {
            drop(site.tables())
        } else {
            site.index().clear(&Patience::default()).unwrap()
        }
        assert!(!db.exists() && !packs.exists());
    }
}

#[test]
fn clearing_is_not_done_while_an_earlier_release_can_write_its_cache() {
    let (site, patience) = (Site::new(), Patience::default());
    site.tables().put(vec![row("a", "secret")]);
    let _query = File::new(&site.disk(), "locks/index").lock(LockMode::TryWrite).unwrap();
    patience.set_limit(Duration::ZERO);
    assert!(matches!(site.index().clear(&patience), Err(Error::Busy { .. })));
    assert_eq!(site.bytes(), 0);
}
