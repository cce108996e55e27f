//! Parses Markdown into a tree for the viewer. HTML, links and images stay text, so the page has
//! nothing to sanitise.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use schemars::JsonSchema;
use serde::Serialize;

/// Deeper elements give their text to the one that holds them.
const DEPTH_MAX: usize = 16;

/// A piece of a message.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Markdown")]
pub(crate) enum Node {
    Text(String),
    Element(Element),
}

/// A part of a message that has a form.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "MarkdownElement")]
pub(crate) struct Element {
    /// As in HTML, or `heading`, `link`, `image` or `span`.
    tag: &'static str,
    /// A code block's language, a heading's level, a list's first number, or a link's address.
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    children: Vec<Node>,
}

pub(super) fn parse(text: &str) -> Vec<Node> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut current, mut outer, mut skipped) = (Element::default(), Vec::new(), 0_usize);
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(_) if outer.len() == DEPTH_MAX => skipped += 1,
            Event::Start(tag) => outer.push(std::mem::replace(&mut current, Element::of(tag))),
            Event::End(_) if skipped > 0 => skipped -= 1,
            Event::End(_) => {
                let inner = std::mem::replace(&mut current, outer.pop().unwrap_or_default());
                current.children.push(Node::Element(inner));
            }
            Event::Code(code) => current.leaf("code", vec![Node::Text(code.into_string())]),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => current.text(&text),
            Event::SoftBreak | Event::HardBreak => current.leaf("br", Vec::new()),
            Event::Rule => current.leaf("hr", Vec::new()),
            Event::TaskListMarker(is_done) => current.text(if is_done { "☑ " } else { "☐ " }),
            _ => {}
        }
    }
    current.children
}

impl Element {
    fn of(tag: Tag) -> Self {
        let plain = |tag| (tag, String::new());
        let (tag, note) = match tag {
            Tag::Paragraph => plain("p"),
            Tag::Heading { level, .. } => ("heading", (level as usize).to_string()),
            Tag::BlockQuote(_) => plain("blockquote"),
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) => ("pre", language.into_string()),
            Tag::CodeBlock(_) | Tag::HtmlBlock => plain("pre"),
            Tag::List(Some(first)) => ("ol", first.to_string()),
            Tag::List(None) => plain("ul"),
            Tag::Item => plain("li"),
            Tag::Table(_) => plain("table"),
            Tag::TableHead => plain("thead"),
            Tag::TableRow => plain("tr"),
            Tag::TableCell => plain("td"),
            Tag::Emphasis => plain("em"),
            Tag::Strong => plain("strong"),
            Tag::Strikethrough => plain("del"),
            Tag::Link { dest_url, .. } => ("link", dest_url.into_string()),
            Tag::Image { dest_url, .. } => ("image", dest_url.into_string()),
            _ => plain("span"),
        };
        Self { tag, note, children: Vec::new() }
    }

    fn leaf(&mut self, tag: &'static str, children: Vec<Node>) {
        self.children.push(Node::Element(Self { tag, note: String::new(), children }));
    }

    fn text(&mut self, text: &str) {
        match self.children.last_mut() {
            Some(Node::Text(last)) => last.push_str(text),
            _ => self.children.push(Node::Text(text.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn html_stays_text_and_an_address_is_a_note() {
        let link = json!({"tag": "link", "note": "javascript:go()", "children": ["b"]});
        assert_eq!(
            json!(parse("a <img src=x> [b](javascript:go())")),
            json!([{"tag": "p", "children": ["a <img src=x> ", link]}])
        );
    }

    #[test]
    fn any_depth_gives_a_shallow_tree_with_all_its_text() {
        let tree = json!(parse(&format!("{}deep", "> ".repeat(100_000)))).to_string();
        assert_eq!(tree.matches("blockquote").count(), DEPTH_MAX);
        assert!(tree.contains("deep"));
    }
}
