//! An audit's findings as Markdown, and as SARIF 2.1.0.

use std::fmt::Write;

use serde_json::{Value, json};
use turnseal_shell::{AuditRule, Severity};
use xxhash_rust::xxh3::xxh3_64;

use super::Breach;
use crate::reports::export::inert::{fenced, plain};
use crate::reports::export::name;

impl Breach {
    /// A Markdown report. Text from sessions is escaped, so that it cannot act as markup.
    pub fn markdown(breaches: &[Self], rules: &[AuditRule]) -> String {
        let of = |rule: &AuditRule| Vec::from_iter(breaches.iter().filter(|b| b.rule == rule.name));
        let mut groups: Vec<_> = rules.iter().map(|rule| (rule, of(rule))).collect();
        groups.retain(|(_, found)| !found.is_empty());
        groups.sort_by_key(|(rule, _)| std::cmp::Reverse(rule.severity));
        if groups.is_empty() {
            return format!("# Audit\n\nNo findings under {} rules.\n", rules.len());
        }
        let mut text =
            "# Audit\n\n| Severity | Rule | Findings |\n| --- | --- | --- |\n".to_owned();
        for (rule, found) in &groups {
            let _ =
                writeln!(text, "| {} | {} | {} |", name(&rule.severity), rule.name, found.len());
        }
        for (rule, found) in groups {
            let _ = writeln!(text, "\n## {}\n\n{}", rule.name, plain(&rule.description));
            for breach in found {
                let (place, subject) = (plain(&breach.place()), fenced(&breach.subject, ""));
                let _ = writeln!(text, "\n{place}\n\n{subject}");
            }
        }
        text
    }

    /// A SARIF log. A result's file is `sessions/SESSION`, and its line is its record number + 1.
    pub fn sarif(breaches: &[Self], rules: &[AuditRule]) -> Value {
        let rule = |rule: &AuditRule| {
            json!({
                "id": rule.name,
                "shortDescription": {"text": rule.description},
                "defaultConfiguration": {"level": level(rule.severity)},
            })
        };
        let result = |breach: &Self| {
            let Self { rule, session, seq, subject, .. } = breach;
            let text = format!("{subject} ({})", breach.place());
            let identity = xxh3_64(format!("{rule} {session} {seq} {subject}").as_bytes());
            let file: String = session.as_str().bytes().map(in_uri).collect();
            json!({
                "ruleId": rule,
                "level": level(breach.severity),
                "message": {"text": without_links(&text)},
                "locations": [{"physicalLocation": {
                    "artifactLocation": {"uri": format!("sessions/{file}")},
                    "region": {"startLine": seq + 1},
                }}],
                "partialFingerprints": {"turnseal/v1": format!("{identity:016x}")},
                "properties": breach,
            })
        };
        let driver = json!({
            "name": "turnseal",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(rules.iter().map(rule)),
        });
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(breaches.iter().map(result))}],
        })
    }

    fn place(&self) -> String {
        let turn = self.turn.as_ref().map(|turn| format!(", turn {turn}")).unwrap_or_default();
        let status = self.status.map(|status| format!(", {}", name(&status))).unwrap_or_default();
        let erased = if self.erased { ", erased from its file" } else { "" };
        format!("{}, session {}{turn}, record {}{status}{erased}", self.at, self.session, self.seq)
    }
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Low => "note",
        Severity::Medium => "warning",
        Severity::High => "error",
    }
}

pub(crate) fn in_uri(byte: u8) -> String {
    match byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    }
}

/// In SARIF's plain messages, square brackets make links and braces make placeholders.
pub(crate) fn without_links(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    escaped.replace('{', "{{").replace('}', "}}")
}
