//! Reading an agent's SQLite database in one transaction, without writing or creating any file.
//!
//! Such databases also hold credentials. So the file is never copied, and SQLite is told to refuse
//! every table that the agent's module has not listed.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};

use super::stamp::{beside, wal_of};

const UNLOCKED_VFS: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };

type FileState = Option<(u64, SystemTime)>;

pub(crate) struct Sqlite {
    connection: Mutex<Connection>,
    /// If the database is read without locks: its files, as they were at the start.
    unlocked: Vec<(PathBuf, FileState)>,
}

fn state(file: &Path) -> FileState {
    file.metadata().and_then(|metadata| Ok((metadata.len(), metadata.modified()?))).ok()
}

fn failure(error: rusqlite::Error) -> io::Error {
    io::Error::other(format!("SQLite cannot read it: {error}"))
}

impl Sqlite {
    /// Opens a database so that only the values of the `readable` tables can be read.
    pub(crate) fn open(path: &Path, readable: &'static [&'static str]) -> io::Result<Self> {
        let path = turnseal_platform::real_path(path)?;
        let wal = wal_of(&path);
        // A reader that takes locks creates the files that hold them. If those are absent, no program
        // has the database open, so it is read without locks and checked for writes afterwards.
        let (has_wal, is_shared) = (wal.exists(), wal.exists() && beside(&path, "-shm").exists());
        let unlocked = [path.clone(), wal].into_iter().filter(|_| !is_shared);
        let unlocked = unlocked.map(|file| (file.clone(), state(&file))).collect();
        let connection = connect(&path, has_wal, is_shared, readable).map_err(failure)?;
        Ok(Self { connection: Mutex::new(connection), unlocked })
    }

    /// The `CREATE` statement of each table, by its name.
    pub(crate) fn tables(&self) -> io::Result<BTreeMap<String, String>> {
        let sql = "SELECT name, sql FROM sqlite_master WHERE type = 'table'";
        self.query(sql, [], |row| Ok((text(row, 0), text(row, 1))))
    }

    /// This works on any table, as it reads no value.
    pub(crate) fn is_empty(&self, table: &str) -> bool {
        let sql = format!(r#"SELECT 1 FROM "{}" LIMIT 1"#, table.replace('"', r#""""#));
        self.query(&sql, [], |_| Ok(())).is_ok_and(|rows: Vec<()>| rows.is_empty())
    }

    pub(crate) fn query<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> io::Result<C> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let mut statement = connection.prepare_cached(sql).map_err(failure)?;
        statement.query_map(params, read).and_then(Iterator::collect).map_err(failure)
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.unlocked.iter().all(|(file, before)| state(file) == *before)
    }
}

fn connect(
    path: &Path,
    has_wal: bool,
    is_shared: bool,
    readable: &'static [&'static str],
) -> rusqlite::Result<Connection> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let name: String = bytes.iter().map(|byte| format!("%{byte:02X}")).collect();
    let uri = match (has_wal, is_shared) {
        (false, _) => format!("file:{name}?immutable=1"),
        (true, false) => format!("file:{name}?vfs={UNLOCKED_VFS}"),
        (true, true) => format!("file:{name}"),
    };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let mut connection = Connection::open_with_flags(uri, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    if has_wal && !is_shared {
        // This keeps the index of the WAL in memory. With that VFS, it locks nothing.
        connection.pragma_update(None, "locking_mode", "exclusive")?;
    }
    connection.execute_batch("BEGIN")?;
    connection.authorizer(Some(move |context: AuthContext| match context.action {
        // With no column, a query only asks whether there is a row.
        AuthAction::Read { table_name, column_name }
            if table_name == "sqlite_master"
                || readable.contains(&table_name)
                || column_name.is_empty() =>
        {
            Authorization::Allow
        }
        AuthAction::Select | AuthAction::Function { .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }))?;
    Ok(connection)
}

pub(crate) fn bytes(row: &rusqlite::Row, column: usize) -> Vec<u8> {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => bytes.to_vec(),
        _ => Vec::new(),
    }
}

pub(crate) fn text(row: &rusqlite::Row, column: usize) -> String {
    String::from_utf8_lossy(&bytes(row, column)).into_owned()
}
