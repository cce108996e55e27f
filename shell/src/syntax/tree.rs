//! Runs tree-sitter's Bash parser within limits, and flattens its trees into pipeline stages.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::Problem;

const LINE_BYTES_MAX: usize = 1 << 20;
/// The parser reports its progress once in a hundred steps.
const REPORTS_MAX: usize = 1000;
/// The lexer can read the same text again and again, so its reads are counted too.
const READ_BYTES: usize = 256;
const READS_MAX: usize = 50_000;
/// The lexer keeps the delimiters of open here-documents in 1 KiB, and can overrun that.
const DELIMITER_BYTES_MAX: usize = 900;

/// The tree of `line`, and the reason if it is incomplete.
pub(crate) fn parse(line: &str) -> (Option<Tree>, Option<Problem>) {
    let mut parser = Parser::new();
    if line.len() > LINE_BYTES_MAX {
        return (None, Some(Problem::TooLarge));
    }
    if parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_err() {
        return (None, Some(Problem::Syntax));
    }
    let ((bytes, hidden), mut reads, mut reports) = (parser_input(line), 0, 0);
    let mut read = |at: usize, _| {
        reads += 1;
        let rest = bytes.get(at..).filter(|_| reads <= READS_MAX).unwrap_or_default();
        &rest[..rest.len().min(READ_BYTES)]
    };
    let mut report = |_: &ParseState| {
        reports += 1;
        if reports > REPORTS_MAX { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut report);
    let tree = parser.parse_with_options(&mut read, None, Some(options));
    let Some(tree) = tree.filter(|_| reads <= READS_MAX) else {
        return (None, Some(Problem::TooLarge));
    };
    let problem = match tree.root_node() {
        root if root.has_error() => Some(Problem::Syntax),
        root if !are_in_text(root, &hidden) => Some(Problem::TooLarge),
        _ => None,
    };
    (Some(tree), problem)
}

/// The parser's input, with the same offsets as `line`, and the places where `<<` was blanked.
///
/// The input is ASCII, since the lexer passes characters to C's `isdigit`. A `<<` is blanked if the
/// lexer might have no room for its delimiter.
fn parser_input(line: &str) -> (Vec<u8>, Vec<usize>) {
    let plain = |byte: u8| if byte.is_ascii() && byte != 0 { byte } else { b'_' };
    let mut bytes: Vec<u8> = line.bytes().map(plain).collect();
    let (mut hidden, mut used) = (Vec::new(), 0);
    for (at, _) in line.match_indices("<<") {
        if used <= DELIMITER_BYTES_MAX {
            used += 10 + delimiter_len(&bytes[at + 2..]);
        }
        if used > DELIMITER_BYTES_MAX {
            bytes[at..at + 2].fill(b'_');
            hidden.push(at);
        }
    }
    // The grammar needs a line feed after a here-document's last line.
    bytes.push(b'\n');
    (bytes, hidden)
}

/// An upper bound on the length of the delimiter after a `<<`.
fn delimiter_len(rest: &[u8]) -> usize {
    let lead = rest.iter().take_while(|byte| byte.is_ascii_whitespace() || b"<-".contains(byte));
    let (lead, mut is_escaped) = (lead.count(), false);
    let quote = rest.get(lead).filter(|byte| b"'\"".contains(byte));
    let word = rest.iter().skip(lead + usize::from(quote.is_some())).take_while(|byte| {
        let ends = !is_escaped && quote.map_or(byte.is_ascii_whitespace(), |quote| quote == *byte);
        is_escaped = !is_escaped && **byte == b'\\';
        !ends
    });
    lead + word.count()
}

/// Whether all these places, which are in order, lie in quoted text, where they are no operators.
fn are_in_text(root: Node, mut places: &[usize]) -> bool {
    const TEXTS: [&str; 5] =
        ["heredoc_body", "heredoc_content", "raw_string", "string_content", "comment"];
    let mut stack = vec![root];
    while let (Some(node), Some(first)) = (stack.pop(), places.first()) {
        if TEXTS.contains(&node.kind()) && node.byte_range().contains(first) {
            places = &places[places.partition_point(|at| *at < node.end_byte())..];
        } else {
            stack.extend(children(node).into_iter().rev());
        }
    }
    places.is_empty()
}

pub(crate) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

pub(crate) fn field<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

pub(crate) fn text<'a>(node: Node, line: &'a str) -> &'a str {
    line.get(node.start_byte()..node.end_byte().min(line.len())).unwrap_or_default()
}

/// A simple or compound command with its redirections.
#[derive(Default)]
pub(crate) struct Stage<'t> {
    pub(crate) body: Option<Node<'t>>,
    pub(crate) redirects: Vec<Node<'t>>,
    /// Whether it reads the output of the stage before it.
    pub(crate) is_piped: bool,
}

/// The stages directly within `parent`, in order.
///
/// The grammar nests lists, attaches a redirection to the whole list before it, and puts what
/// follows `<<EOF` inside that redirection. Reading the nodes left to right undoes all three.
pub(crate) fn stages(parent: Node) -> Vec<Stage> {
    let (mut stages, mut is_piped) = (Vec::<Stage>::new(), false);
    let mut stack: Vec<_> = children(parent).into_iter().rev().collect();
    while let Some(node) = stack.pop() {
        match node.kind() {
            "|" | "|&" => is_piped = true,
            "list" | "pipeline" | "negated_command" | "redirected_statement" => {
                if node.kind() == "redirected_statement" && field(node, "body").is_empty() {
                    stages.push(Stage::default());
                }
                stack.extend(children(node).into_iter().rev());
            }
            "file_redirect" | "herestring_redirect" | "heredoc_redirect" => {
                if stages.is_empty() {
                    stages.push(Stage::default());
                }
                stages.last_mut().into_iter().for_each(|stage| stage.redirects.push(node));
                if node.kind() == "heredoc_redirect" {
                    let pipes = children(node).into_iter().filter(|n| n.kind() == "pipeline");
                    let mut rest = [field(node, "redirect"), field(node, "right")].concat();
                    rest.extend(pipes);
                    rest.sort_by_key(|node| std::cmp::Reverse(node.start_byte()));
                    rest.dedup();
                    stack.extend(rest);
                }
            }
            kind if kind == "comment" || !node.is_named() => {}
            kind => {
                let redirects = if kind == "command" { field(node, "redirect") } else { vec![] };
                let is_piped = std::mem::take(&mut is_piped);
                stages.push(Stage { body: Some(node), redirects, is_piped });
            }
        }
    }
    stages
}
