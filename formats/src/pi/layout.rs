//! Which session a file belongs to, and where pi looks for it.
//!
//! ```text
//! sessions/--<cwd, with dashes for separators>--/<time>_<id>.jsonl
//! ```

use turnseal_core::{SourceRole, path};

use super::{FORMAT, SESSION};
use crate::format::Sniffer;
use crate::json::Json;
use crate::text::jsonl_stem;
use crate::{Identity, Placing};

/// The id in a file's name, if pi chose that name.
pub(super) fn named_id(file: &str) -> Option<&str> {
    let (time, id) = jsonl_stem(path::file_name(file))?.split_once('_')?;
    let is_time = time.ends_with('Z') && time.starts_with(|c: char| c.is_ascii_digit());
    (is_time && !id.is_empty()).then_some(id)
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    let (cwd, file) = (placing.cwd.unwrap_or(""), path::file_name(&placing.source.path));
    let folder = cwd.strip_prefix(['/', '\\']).unwrap_or(cwd).replace(['/', '\\', ':'], "-");
    let stem = match jsonl_stem(file).filter(|_| named_id(file) == Some(placing.native_id)) {
        Some(stem) => stem.to_owned(),
        None => {
            let time = placing.started_at.to_string().replace([':', '.'], "-");
            format!("{time}_{}", placing.native_id)
        }
    };
    vec!["sessions".to_owned(), format!("--{folder}--"), format!("{stem}.jsonl")]
}

pub(super) fn sniffer(_file: &str) -> Option<Box<dyn Sniffer>> {
    Some(Box::new(Header))
}

struct Header;

impl Sniffer for Header {
    fn line(&mut self, line: Json) -> Option<Identity> {
        let is_header = line.kind() == "session"
            && line.get("cwd").str().is_some()
            && line.get("timestamp").exists();
        let id = line.text("id").filter(|_| is_header)?;
        Some(Identity::new(FORMAT.agent, id, SESSION, SourceRole::Transcript, "transcript"))
    }

    fn so_far(&self) -> Option<Identity> {
        None
    }
}
