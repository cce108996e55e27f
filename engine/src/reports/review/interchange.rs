//! A review for other programs: as SARIF 2.1.0, and as a record of Agent Trace 0.1.0.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use turnseal_formats::models;
use turnseal_shell::AuditRule;

use super::answer::{Review, ReviewFinding};
use crate::reports::Breach;
use crate::reports::audit::report::{in_uri, without_links};

fn location(path: &str, line: usize) -> Value {
    let uri =
        Vec::from_iter(path.split('/').map(|part| String::from_iter(part.bytes().map(in_uri))))
            .join("/");
    json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}])
}

impl Review {
    /// A SARIF log. A finding is placed at lines that its turn or its session wrote, so that a pull
    /// request shows it.
    pub fn sarif(&self, rules: &[AuditRule]) -> Value {
        let breaches = Vec::from_iter(self.findings.iter().map(|finding| finding.breach.clone()));
        let mut log = Breach::sarif(&breaches, rules);
        let mut results =
            log["runs"][0]["results"].as_array_mut().map(std::mem::take).unwrap_or_default();
        for (result, ReviewFinding { id, breach, waived }) in results.iter_mut().zip(&self.findings)
        {
            let hunks =
                self.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk)));
            let nearest = hunks.min_by_key(|(_, hunk)| {
                let place = hunk
                    .author
                    .as_ref()
                    .map(|author| &author.place)
                    .filter(|place| place.session == breach.session);
                place.map_or(u64::MAX, |place| place.seq.abs_diff(breach.seq))
            });
            if let Some((file, hunk)) = nearest {
                result["locations"] = location(&file.path, hunk.line);
            }
            result["partialFingerprints"] = json!({"turnseal/v1": id});
            if let Some(reason) = waived {
                result["suppressions"] = json!([{"kind": "external", "justification": reason}]);
            }
        }
        results.extend(self.test_changes.iter().map(|one| {
            let message = json!({"text": without_links(&format!("A test is {}: {}", one.change, one.text))});
            json!({"ruleId": format!("test-{}", one.change), "level": "note", "message": message, "locations": location(&one.path, one.line)})
        }));
        log["runs"][0]["results"] = results.into();
        log
    }

    /// The added lines' authors, as of the last commit. Lines with no session behind them are `unknown`.
    pub fn agent_trace(&self) -> Value {
        let files = self.files.iter().filter(|file| file.added > 0).map(|file| {
            let mut ranges = BTreeMap::<_, Vec<Value>>::new();
            for hunk in &file.hunks {
                let key = hunk
                    .author
                    .as_ref()
                    .map(|author| (&author.place.session, author.model.as_deref()));
                ranges
                    .entry(key)
                    .or_default()
                    .push(json!({"start_line": hunk.line, "end_line": hunk.line + hunk.lines - 1}));
            }
            let conversations = ranges.into_iter().map(|(author, ranges)| {
                let Some((session, model)) = author else {
                    return json!({"contributor": {"type": "unknown"}, "ranges": ranges});
                };
                let mut contributor = json!({"type": "ai"});
                if let Some(model) = model {
                    contributor["model_id"] = format!("{:.250}", models::with_maker(model)).into();
                }
                let url = format!(
                    "turnseal:session/{}",
                    String::from_iter(session.as_str().bytes().map(in_uri))
                );
                json!({"url": url, "contributor": contributor, "ranges": ranges})
            });
            json!({"path": file.path, "conversations": Vec::from_iter(conversations)})
        });
        let files = Value::from_iter(files);
        // A UUID of version 8, so that the same review gives the same record.
        let digest = hex::encode(Sha256::digest(format!("{}{files}", self.head)));
        let id = format!(
            "{}-{}-8{}-a{}-{}",
            &digest[..8],
            &digest[8..12],
            &digest[12..15],
            &digest[15..18],
            &digest[18..30]
        );
        json!({
            "version": "0.1.0",
            "id": id,
            "timestamp": self.commits.iter().map(|commit| commit.at).max().unwrap_or_default(),
            "vcs": {"type": "git", "revision": self.head},
            "tool": {"name": "turnseal", "version": env!("CARGO_PKG_VERSION")},
            "files": files,
        })
    }
}
