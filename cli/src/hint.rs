//! Suggests what to do next after an error.

use std::io::ErrorKind;

use turnseal::Error;
use turnseal::store::Error as StoreError;

pub(crate) fn hint(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref() {
        Some(error) => for_library(error),
        None => for_file(error.chain().find_map(|cause| cause.downcast_ref())?),
    }
}

fn for_file(cause: &std::io::Error) -> Option<String> {
    let hint = match cause.kind() {
        ErrorKind::NotFound => "check the path",
        ErrorKind::AlreadyExists => "name a path that is free, or remove what lies there",
        ErrorKind::NotADirectory => "a file lies where a folder is needed; name another path",
        ErrorKind::IsADirectory => "name a file, not a folder",
        ErrorKind::PermissionDenied => "run this again as its owner, or change its permissions",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space and run this again",
        ErrorKind::AddrInUse => "name another address with --listen; port 0 takes a free one",
        _ => return None,
    };
    Some(hint.to_owned())
}

fn for_library(error: &Error) -> Option<String> {
    Some(match error {
        Error::NoSuchSession(_) => "`turnseal list --all` shows every session".to_owned(),
        Error::Ambiguous { matches, .. } => {
            let some: Vec<&str> = matches.iter().take(5).map(|id| id.as_str()).collect();
            format!("give more of the id, as in {}", some.join(", "))
        }
        Error::NoSuchSource { session, wanted } if !wanted.starts_with("record") => {
            format!("`turnseal show {session} --sources` lists its files")
        }
        Error::NoSuchSource { session, .. } => format!("`turnseal events {session}` lists its records"),
        Error::Exists(_) => "choose another id".to_owned(),
        Error::Running(_) => "run this again once its writer has ended".to_owned(),
        Error::File { cause, .. } => return for_file(cause),
        Error::Store(StoreError::Newer { .. }) => "upgrade turnseal".to_owned(),
        Error::Store(StoreError::Absent(_)) => {
            "`turnseal import` creates one; --store names another".to_owned()
        }
        Error::Store(StoreError::Occupied { .. }) => {
            "name an empty or new folder; a sled store is opened as sled:DIR"
                .to_owned()
        }
        Error::Store(StoreError::Moved { .. }) => {
            "put it back, or run this again with --store naming the store to use".to_owned()
        }
        Error::Store(StoreError::Busy { .. }) => {
            "that process may be stopped; resume or end it, and run this again".to_owned()
        }
        Error::Closed(session) => format!("`turnseal close --reopen {session}` opens it again"),
        Error::Store(StoreError::Damaged(_)) => "`turnseal verify` lists all damage, and `turnseal repair` mends what it can".to_owned(),
        Error::Store(StoreError::Io { cause, .. }) => match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "nothing acknowledged is lost, and reading still works; free some space and run this again".to_owned(),
            ErrorKind::ReadOnlyFilesystem => "this store can be read and verified, but not changed".to_owned(),
            _ => return for_file(cause),
        },
        Error::Diverged(_) => "if you restored a backup, `turnseal checkpoint --force` signs it as it is; if this is a copy of a store that is still in use, `turnseal detach` makes it a store of its own; otherwise keep it as evidence".to_owned(),
        Error::Copied(_) => "`turnseal detach` makes the copy a store of its own; if this one replaces the other, run `turnseal checkpoint --force`".to_owned(),
        Error::Refused(_) | Error::Remote { status: Some(409), .. } => "the refusal is on record there; if this store is a copy of another, `turnseal detach` makes it a store of its own; if it was restored or has lost its key, an admin can run `turnseal origins ORIGIN --reset`".to_owned(),
        Error::Remote { status: None | Some(500..), .. } => "what has arrived stays; run this again to go on".to_owned(),
        Error::NoSuchToken(_) => "`turnseal token list` shows them".to_owned(),
        Error::KeyMissing(_) => "put it back, or name its folder with TURNSEAL_KEYS; if it is lost for good, `turnseal key --new` makes another and puts that on record".to_owned(),
        Error::OtherKey(_) => "if that was you, use that key's folder; if not, keep a copy of this store as evidence, and `turnseal key --new` makes your key the store's again".to_owned(),
        Error::Unsigned { .. } => "`turnseal erasures` lists them, and `turnseal erasures accept ID` signs for one".to_owned(),
        Error::NoSuchErasure(_) => "`turnseal erasures --all` shows them".to_owned(),
        Error::NoKeys => "set TURNSEAL_KEYS to a folder".to_owned(),
        Error::Foreign(session) => format!("`turnseal fork {session}` makes a copy to go on with"),
        _ => return None,
    })
}
