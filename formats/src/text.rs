//! Helpers for text and file names that several formats need.

use crate::json::Json;

/// What lies between the first `<tag>` and the next `</tag>`.
pub(crate) fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    rest.split_once(&format!("</{tag}>")).map(|(inside, _)| inside)
}

/// The whole number that `text` starts with.
pub(crate) fn leading_number(text: &str) -> Option<i32> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    text[..text.len() - rest.len()].parse().ok()
}

/// At most `bytes_max` bytes from the start of `text`.
pub(crate) fn start_of(text: &str, bytes_max: usize) -> &str {
    let end = (0..=bytes_max.min(text.len())).rfind(|at| text.is_char_boundary(*at));
    &text[..end.unwrap_or(0)]
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

/// Recorded text as one component of a path.
pub(crate) fn plain_name(text: &str) -> String {
    match text {
        "" | "." | ".." => "_".to_owned(),
        _ => turnseal_platform::allowed_name(
            text.replace(|c: char| c.is_control() || "/\\:".contains(c), "_"),
        ),
    }
}

/// A file name without `.zst`, which says how it was kept and not what it is.
pub(crate) fn uncompressed_name(name: &str) -> &str {
    strip_extension(name, ".zst").unwrap_or(name)
}

/// The name of a `.jsonl` or `.jsonl.zst` file without that ending.
pub(crate) fn jsonl_stem(name: &str) -> Option<&str> {
    strip_extension(uncompressed_name(name), ".jsonl")
}

fn strip_extension<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
    end.eq_ignore_ascii_case(extension).then_some(stem)
}

/// Each line of `text` with `sign` before it, as in a diff.
pub(crate) fn signed_lines(sign: char, text: &str) -> String {
    text.split_terminator('\n').flat_map(|line| [sign.to_string(), format!("{line}\n")]).collect()
}

/// Like [`signed_lines`], saying so if the last line has no line feed.
pub(crate) fn whole_file(sign: char, text: &str) -> String {
    let is_open = !text.is_empty() && !text.ends_with('\n');
    signed_lines(sign, text) + if is_open { "\\ No newline at end of file\n" } else { "" }
}

/// A one-line summary of a call of any tool: its most informative argument.
pub(crate) fn gist(arguments: Json) -> String {
    const TELLING: [&str; 10] = [
        "pattern",
        "file_path",
        "filePath",
        "path",
        "url",
        "query",
        "description",
        "message",
        "prompt",
        "skill",
    ];
    let telling = TELLING.iter().find_map(|key| arguments.text(key));
    let any = || arguments.fields().find_map(|(_, value)| value.str().filter(|s| !s.is_empty()));
    start_of(telling.or_else(any).and_then(|text| text.lines().next()).unwrap_or(""), 400)
        .to_owned()
}

/// The number that follows the last `label` in `text`.
pub(crate) fn number_after(text: &str, label: &str) -> Option<i32> {
    leading_number(text.rsplit_once(label)?.1)
}

/// The path in a URI such as `file:///home/app` or `file:///c%3A/app`.
pub(crate) fn uri_path(uri: &str) -> Option<String> {
    let rest = uri.split_once("://")?.1;
    Some(local_path(
        &percent_encoding::percent_decode_str(&rest[rest.find('/')?..]).decode_utf8_lossy(),
    ))
}

/// A URI's path as its system writes it, without the slash before a Windows drive.
pub(crate) fn local_path(path: &str) -> String {
    let drive = path.strip_prefix('/').filter(|rest| rest.get(1..3) == Some(":/"));
    turnseal_core::path::resolve("", drive.unwrap_or(path))
}

/// The last `count` parts of a path, if it has so many.
pub(crate) fn last_parts<const COUNT: usize>(path: &str) -> Option<[&str; COUNT]> {
    Vec::from_iter(turnseal_core::path::parts(path)).last_chunk().copied()
}
