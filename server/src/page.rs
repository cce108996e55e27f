//! Joins the viewer's scripts and styles into one HTML page, whose content security policy allows
//! nothing else to run or load.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../viewer/", $name)))),*] };
}

/// Each comes after those that it imports.
const MODULES: &[(&str, &str)] = &files! {
    "dom.js" "words.js" "route.js" "state.js" "served.js" "source.js" "highlight.js" "markdown.js" "diff.js"
    "dialog.js" "badges.js" "coverage.js" "filters.js" "story.js" "timeline.js" "record.js" "approval.js" "marking.js" "item.js"
    "blocks.js" "transcript.js" "track.js" "player.js" "moment.js" "heading.js" "session.js"
    "list.js" "workbench.js" "table.js" "search.js" "commands.js" "files.js" "audit.js" "chart.js"
    "usage.js" "waiver.js" "review.js" "team.js" "account.js" "keys.js" "main.js"
};
const SHEETS: &[(&str, &str)] =
    &files!("base.css" "sessions.css" "transcript.css" "replay.css" "queries.css" "review.css");

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let modules: String = MODULES.iter().map(|(name, source)| scoped(name, source)).collect();
    format!("\nconst modules = {{}};\n{modules}")
});
static STYLE: LazyLock<String> = LazyLock::new(|| {
    SHEETS.iter().flat_map(|(_, text)| text.lines()).flat_map(|line| [line, "\n"]).collect()
});

/// Wraps a module in a function that returns its exports, so that joining modules needs no bundler.
/// It handles only named imports from `./`, and `export` before a declaration.
fn scoped(name: &str, source: &str) -> String {
    let (mut body, mut exports, mut is_import) = (String::new(), Vec::new(), false);
    for mut line in source.lines() {
        if let Some(rest) = line.strip_prefix("import ") {
            body.push_str("const ");
            (line, is_import) = (rest, true);
        } else if let Some(rest) = line.strip_prefix("export ") {
            let mut words = rest.trim_start_matches("async ").split([' ', '(']);
            exports.extend(words.nth(1));
            line = rest;
        }
        match line.split_once(" from \"./").filter(|_| is_import) {
            Some((names, from)) => {
                body.extend([names, " = modules[\"", from.trim_end_matches(';'), "];\n"]);
                is_import = false;
            }
            None => body.extend([line, "\n"]),
        }
    }
    format!("modules[\"{name}\"] = (() => {{\n{body}return {{ {} }};\n}})();\n", exports.join(", "))
}

fn policy() -> String {
    let [script, style] =
        [&SCRIPT, &STYLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(&**text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src data:; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
}

fn head(more: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n{more}\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>turnseal</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>{}</style>\n\
         <body>\n<noscript>The viewer needs JavaScript.</noscript>\n",
        *STYLE
    )
}

/// The start of a page that carries its own policy, up to where its data goes.
pub(crate) fn start() -> String {
    head(&format!("<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n", policy()))
}

pub(crate) fn end() -> String {
    format!("<script type=\"module\">{}</script>\n</html>\n", *SCRIPT)
}

pub(crate) async fn serve() -> impl IntoResponse {
    let policy = format!("{}; connect-src 'self'; frame-ancestors 'none'", policy());
    let kind = "text/html; charset=utf-8".to_owned();
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, policy)], head("") + &end())
}
