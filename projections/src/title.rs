//! Makes a title from a prompt, without the boilerplate that a client put around it.

const CHARS_MAX: usize = 80;
/// How many layers of boilerplate are taken off, which bounds the work.
const LAYERS_MAX: usize = 16;

/// What stands before a plan, up to a colon or the end of its line.
const PLAN_LEADS: [&str; 5] = [
    "implement the following plan",
    "implement this plan",
    "implement the plan",
    "please implement the following plan",
    "please implement this plan",
];
/// The starts of whole paragraphs.
const PLAN_PARAGRAPH: &str = "A previous agent produced the plan below";
const CAVEAT_PARAGRAPH: &str = "Caveat: The messages below were generated";
/// What stands in for something that was attached, up to a closing bracket.
const ATTACHMENTS: [&str; 2] = ["[Image #", "[Pasted text #"];
/// Tags with such a word in their name hold the request. Others hold its context.
const REQUEST_TAGS: [&str; 5] = ["query", "request", "task", "prompt", "message"];
/// Headings, and labels before a colon, that any document could have.
const EMPTY_HEADINGS: &str =
    "plan|implementation plan|context|summary|overview|background|goal|objective|task|your task";
/// Whole prompts, and starts of prompts, that say nothing of the work.
const EMPTY_PROMPTS: &str = "hi|hey|hello|ok|okay|yes|go|go on|continue|please continue|resume|\
    warmup|implement the plan|implement this plan|implement the following plan";
const EMPTY_STARTS: [&str; 3] =
    ["[Request interrupted", "This session is being continued from", CAVEAT_PARAGRAPH];

/// The title for `prompt`: one line, cut at a word.
pub(crate) fn of(prompt: &str) -> String {
    let (mut text, mut is_plan) = (prompt.trim(), false);
    for _ in 0..LAYERS_MAX {
        let plan = plan(text);
        let inner = plan.or_else(|| unwrapped(text)).map(str::trim);
        let Some(inner) = inner.filter(|inner| !inner.is_empty()) else { break };
        (text, is_plan) = (inner, is_plan || plan.is_some());
    }
    if is_plan && let Some((heading, _)) = heading(text) {
        let labelled = heading.split_once(':').filter(|(label, _)| is_among(EMPTY_HEADINGS, label));
        text = labelled.map_or(heading, |(_, rest)| rest);
    }
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut chars = words.flat_map(str::chars);
    let mut title: String = chars.by_ref().take(CHARS_MAX).collect();
    if chars.next().is_some() {
        title.pop();
        title = format!("{}…", crate::whole_words(&title).trim_end());
    }
    title
}

/// Whether a later prompt would make a better title: this is a greeting, a bare command or mere context.
pub(crate) fn is_uninformative(title: &str) -> bool {
    title.strip_prefix('/').is_some_and(|name| !name.contains([' ', '/']))
        || is_among(EMPTY_PROMPTS, title)
        || EMPTY_STARTS.iter().chain(&ATTACHMENTS).any(|start| title.starts_with(start))
        || tag(title).is_some()
}

fn is_among(phrases: &str, text: &str) -> bool {
    let text = text.trim().trim_end_matches(['.', '!', ':']);
    phrases.split('|').any(|phrase| phrase.eq_ignore_ascii_case(text))
}

fn plan(text: &str) -> Option<&str> {
    let led = PLAN_LEADS.iter().find_map(|lead| {
        let (start, rest) = text.split_at_checked(lead.len())?;
        let rest = rest.trim_start_matches(['.', ' ', '\r']).strip_prefix([':', '\n']);
        rest.filter(|_| start.eq_ignore_ascii_case(lead))
    });
    led.or_else(|| after_paragraph(text, PLAN_PARAGRAPH))
}

/// `text` without its outermost boilerplate, if it has any.
fn unwrapped(text: &str) -> Option<&str> {
    // An editor lists its open files first.
    if text.starts_with(['#', '<'])
        && let Some((_, rest)) = text.rsplit_once("\n## My request")
    {
        return Some(rest.split_once([':', '\n'])?.1);
    }
    if text.starts_with("[Subagent Context]") {
        return text.split_once("\n[Subagent Task]\n")?.1.trim_start().split("\n\nBegin. ").next();
    }
    if let Some(header) = text.strip_prefix("Message Type: ") {
        let (header, payload) = header.split_once("\nPayload:")?;
        let task = header.lines().find(|line| line.starts_with("Task name: "));
        return Some(payload).filter(|payload| !payload.trim().is_empty()).or(task);
    }
    if let Some(name) = tag(text) {
        let (inner, rest) = text.split_once('>')?.1.split_once(&format!("</{name}>"))?;
        let is_request = REQUEST_TAGS.iter().any(|word| name.ends_with(word));
        return Some(if is_request { inner } else { rest });
    }
    if ATTACHMENTS.iter().any(|start| text.starts_with(start)) {
        return Some(text.split_once(']')?.1);
    }
    let empty = heading(text).filter(|(heading, _)| is_among(EMPTY_HEADINGS, heading));
    empty.map(|(_, rest)| rest).or_else(|| after_paragraph(text, CAVEAT_PARAGRAPH))
}

fn after_paragraph<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(start)?;
    Some(rest.split_once("\n\n").or_else(|| rest.split_once('\n'))?.1)
}

/// The Markdown heading that `text` starts with, and what follows.
fn heading(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
    Some(text.split_once('\n').unwrap_or((text, "")))
}

/// The name of a client's tag that `text` starts with. HTML's own have no hyphen or underscore.
fn tag(text: &str) -> Option<&str> {
    let name = text.strip_prefix('<')?.split(['>', ' ']).next()?;
    let is_name = name.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '-' | '_'));
    (is_name && (name.contains(['-', '_']) || REQUEST_TAGS.contains(&name))).then_some(name)
}
