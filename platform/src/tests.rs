#![allow(clippy::unwrap_used)]

use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use super::*;

fn draft(folder: &Path, text: &str) -> tempfile::NamedTempFile {
    let mut draft = private_draft_in(folder).unwrap();
    draft.write_all(text.as_bytes()).unwrap();
    draft
}

#[test]
fn a_file_keeps_its_identity_until_it_is_replaced() {
    let site = tempfile::tempdir().unwrap();
    let path = site.path().join("a");
    fs::write(&path, "one").unwrap();
    let first = FileInfo::at(&path).unwrap();
    let mut writer = File::options().read(true).append(true).open(&path).unwrap();
    writer.write_all(b" more").unwrap();
    let entry = fs::read_dir(site.path()).unwrap().next().unwrap().unwrap();
    for now in [FileInfo::of(&writer).unwrap(), FileInfo::of_entry(&entry).unwrap()] {
        assert_eq!((now.identity, now.metadata.len(), now.link_count), (first.identity, 8, 1));
    }
    drop(writer);
    replace(draft(site.path(), "two"), &path).unwrap();
    assert_ne!(FileInfo::at(&path).unwrap().identity, first.identity);
    fs::hard_link(&path, site.path().join("b")).unwrap();
    assert_eq!(FileInfo::at_link(&path).unwrap().link_count, 2);
}

#[test]
fn drafts_are_placed_and_synced_at_a_long_path() {
    let site = tempfile::tempdir().unwrap();
    let folder = site.path().join(["long"; 70].join("/"));
    create_private_dir(&folder).unwrap();
    let (path, new) = (folder.join("a"), |text| draft(&folder, text).into_temp_path());
    place_new(new("one"), &path).unwrap();
    assert_eq!(place_new(new("two"), &path).unwrap_err().error.kind(), ErrorKind::AlreadyExists);
    replace(draft(&folder, "three"), &path).unwrap();
    open_to_sync(&path).unwrap().sync_all().unwrap();
    sync_parent(&path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "three");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_allowed_name_is_that_of_an_ordinary_file() {
    for name in ["NUL", "con.jsonl", "Com1 .txt", "lpt²", "a?b*", "<\"|>", "a.", ".. ", "..."] {
        let (site, name) = (tempfile::tempdir().unwrap(), allowed_name(name.to_owned()));
        fs::write(site.path().join(&name), "text").unwrap();
        assert_eq!(fs::read_dir(site.path()).unwrap().next().unwrap().unwrap().file_name(), *name);
    }
    for name in ["console", "com10.txt", ".a.b"] {
        assert_eq!(allowed_name(name.to_owned()), name);
    }
}

#[test]
fn a_real_path_can_be_extended_as_text() {
    let site = tempfile::tempdir().unwrap();
    fs::write(format!("{}/./a", real_path(site.path()).unwrap().display()), "").unwrap();
}

#[cfg(windows)]
#[test]
fn a_program_that_holds_a_file_briefly_is_waited_for() {
    use std::os::windows::fs::OpenOptionsExt;
    let site = tempfile::tempdir().unwrap();
    let (a, b) = (site.path().join("a"), site.path().join("b"));
    let scan = |path: &Path| {
        let held = File::options().read(true).share_mode(1).open(path).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            drop(held);
        });
    };
    let new = draft(site.path(), "one").into_temp_path();
    scan(&new);
    place_new(new, &a).unwrap();
    scan(&a);
    replace(draft(site.path(), "two"), &a).unwrap();
    scan(&a);
    rename(&a, &b).unwrap();
    scan(&b);
    remove_file(&b).unwrap();
}

#[cfg(windows)]
#[test]
fn what_is_private_is_closed_to_other_users() {
    use windows_permissions::constants::{SeObjectType, SecurityInformation};
    use windows_permissions::wrappers;
    let site = tempfile::tempdir().unwrap();
    let (folder, file) = (site.path().join("a"), draft(site.path(), ""));
    create_private_dir(&folder).unwrap();
    for path in [&folder, file.path()] {
        let (kind, part) = (SeObjectType::SE_FILE_OBJECT, SecurityInformation::Dacl);
        let found = wrappers::GetNamedSecurityInfo(path, kind, part).unwrap();
        let text = wrappers::ConvertSecurityDescriptorToStringSecurityDescriptor(&found, part);
        let text = text.unwrap().into_string().unwrap();
        assert!([";WD)", ";BU)", ";AU)"].iter().all(|others| !text.contains(others)), "{text}");
    }
}
