//! Which session a file belongs to, and where pi looks for it.
//!
//! ```text
//! sessions/--<cwd, with dashes for separators>--/<time>_<id>.jsonl
//! ```

use turnseal_core::{SourceRole, Timestamp, path};

use super::{FORMAT, SESSION, openclaw};
use crate::format::{Sniffer, by_line};
use crate::text::{jsonl_stem, uncompressed_name};
use crate::unsupported::Lookalikes;
use crate::{Identity, Placing};

const OPENCLAW_FOLDERS: [(&str, &str); 3] =
    [(".openclaw", openclaw::AGENT), (".clawdbot", openclaw::AGENT), (".moltbot", openclaw::AGENT)];

/// The id in a file's name, if pi chose that name.
pub(super) fn named_id(file: &str) -> Option<&str> {
    let (time, id) = jsonl_stem(path::file_name(file))?.split_once('_')?;
    let is_time = time.ends_with('Z') && time.starts_with(|c: char| c.is_ascii_digit());
    (is_time && !id.is_empty()).then_some(id)
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    let (cwd, file) = (placing.cwd.unwrap_or(""), path::file_name(&placing.source.path));
    let stem = match jsonl_stem(file).filter(|_| named_id(file) == Some(placing.native_id)) {
        Some(stem) => stem.to_owned(),
        None => stem(placing.started_at, placing.native_id),
    };
    vec!["sessions".to_owned(), folder(cwd), format!("{stem}.jsonl")]
}

pub(super) fn folder(cwd: &str) -> String {
    format!("--{}--", cwd.strip_prefix(['/', '\\']).unwrap_or(cwd).replace(['/', '\\', ':'], "-"))
}

pub(super) fn stem(started_at: Timestamp, id: &str) -> String {
    format!("{}_{id}", started_at.to_string().replace([':', '.'], "-"))
}

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let openclaws = Lookalikes { folders: &OPENCLAW_FOLDERS, writer: |_| None };
    let is_in_openclaws = openclaws.owner_of(file).is_some();
    // An archive's name goes on after `.jsonl`.
    let archive =
        path::file_name(file).split_once(".jsonl.").map(|(_, rest)| uncompressed_name(rest));
    let key = archive.filter(|rest| *rest != "zst").unwrap_or("transcript").to_owned();
    by_line(move |line| {
        let is_header = line.kind() == "session"
            && line.get("cwd").str().is_some()
            && line.get("timestamp").exists();
        let id = line.text("id").filter(|_| is_header)?;
        Some(match is_in_openclaws || line.count("version") == 4 {
            true => {
                Identity::new(openclaw::AGENT, id, openclaw::FILE, SourceRole::Transcript, &key)
            }
            false => Identity::new(FORMAT.agent, id, SESSION, SourceRole::Transcript, "transcript"),
        })
    })
}
