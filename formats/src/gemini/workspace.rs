//! Finds the working directory, of which a chat file states only the SHA-256.
//!
//! Every folder that the file mentions is tried against that hash, with the folders above it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json::Json;
use crate::sink::Sink;

const PATH_BYTES_MAX: usize = 1024;
const WAITING_PATHS_MAX: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Workspace {
    hash: Option<[u8; 32]>,
    cwd: Option<String>,
    is_confirmed: bool,
    /// Paths from before the hash, in a document whose keys have been reordered.
    waiting: Vec<String>,
}

/// Whether Gemini CLI wrote this text in the user's place.
pub(crate) fn is_context(text: &str) -> bool {
    ["<session_context>", "<hook_context>"].iter().any(|tag| text.trim_start().starts_with(tag))
}

/// The workspace's folders, if `text` is the context that opens a session.
pub(crate) fn folders(text: &str) -> impl Iterator<Item = &str> {
    let list = text
        .strip_prefix("<session_context>")
        .and_then(|text| text.split_once("**Workspace Directories:**\n").map(|(_, list)| list));
    list.unwrap_or("").lines().map_while(|line| line.strip_prefix("  - "))
}

impl Workspace {
    pub(super) fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    pub(super) fn expect(&mut self, hash: &str, sink: &mut Sink) {
        self.hash = self.hash.or(hex::FromHex::from_hex(hash).ok());
        for path in std::mem::take(&mut self.waiting) {
            self.test(&path, sink);
        }
    }

    pub(super) fn described(&mut self, text: &str, sink: &mut Sink) {
        self.listed(folders(text), sink);
    }

    /// Gemini CLI lists its working directory first, with links resolved, so that one stands unless
    /// the hash picks another.
    pub(super) fn listed<'a>(&mut self, folders: impl Iterator<Item = &'a str>, sink: &mut Sink) {
        for folder in folders {
            self.test(folder, sink);
            if self.cwd.is_none() && folder.len() <= PATH_BYTES_MAX {
                self.set(folder, sink);
            }
        }
    }

    /// Tries the paths in the record of a tool call.
    pub(super) fn used(&mut self, call: Json, sink: &mut Sink) {
        let shown = call.text("description").and_then(|text| {
            Some(text.split_once(" [current working directory ")?.1.split_once(']')?.0)
        });
        let given = ["file_path", "absolute_path", "dir_path", "path"];
        let given = given.map(|key| call.get("args").text(key));
        let paths = [shown, call.get("resultDisplay").text("filePath")].into_iter().chain(given);
        paths.flatten().for_each(|path| self.test(path, sink));
    }

    fn test(&mut self, path: &str, sink: &mut Sink) {
        if self.is_confirmed || path.len() > PATH_BYTES_MAX {
            return;
        }
        let Some(hash) = self.hash else {
            let has_room = self.waiting.len() < WAITING_PATHS_MAX;
            return self.waiting.extend(has_room.then(|| path.to_owned()));
        };
        let above = path.match_indices(['/', '\\']).map(|(at, _)| &path[..at.max(1)]);
        if let Some(root) = above.chain([path]).find(|root| Sha256::digest(root)[..] == hash) {
            self.is_confirmed = true;
            self.set(root, sink);
        }
    }

    fn set(&mut self, folder: &str, sink: &mut Sink) {
        self.cwd = Some(folder.to_owned());
        sink.cwd(Some(folder));
    }
}
