//! Replaces the characters that a terminal would act on with visible ones, so that text from a
//! session is safe to print.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether a terminal would act on `c`: a control, a line separator, or a change of direction.
pub(crate) fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with a visible stand-in for each active character.
pub(crate) fn line(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => safe.push('⏎'),
            '\t' => safe.push_str("    "),
            '\0'..='\x1F' => safe.extend(char::from_u32(0x2400 + u32::from(c))),
            _ if is_active(c) => safe.extend(c.escape_unicode()),
            _ => safe.push(c),
        }
    }
    safe
}

/// The lines of `text`, each made safe. Colour codes, which tools leave in their output, are dropped.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|text| {
        let mut pieces = text.split("\x1B[");
        let mut plain = pieces.next().unwrap_or("").to_owned();
        for piece in pieces {
            match piece
                .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .strip_prefix('m')
            {
                Some(rest) => plain.push_str(rest),
                None => plain.extend(["\x1B[", piece]),
            }
        }
        line(&plain)
    })
}

/// Safe text, cut to `columns` with an ellipsis if there is a limit.
pub(crate) fn fit(mut text: String, columns: Option<usize>) -> String {
    if let Some(columns) = columns.filter(|columns| text.width() > *columns) {
        let mut used = 0;
        let overflow = text.char_indices().find(|(_, c)| {
            used += c.width().unwrap_or(0);
            used >= columns
        });
        text.truncate(overflow.map_or(text.len(), |(at, _)| at));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_active_survives() {
        let every: String = ('\0'..='\u{2100}').collect();
        assert!(!line(&every).contains(is_active));
        assert!(!lines(&every).any(|line| line.contains(is_active)));
        assert_eq!(
            line("rm -rf /\rls\x1B]0;x\x07\u{9b}\u{202E}"),
            r"rm -rf /␍ls␛]0;x␇\u{9b}\u{202e}"
        );
    }

    #[test]
    fn only_colour_codes_are_dropped() {
        assert_eq!(
            lines("\x1B[1;31mred\x1B[m\x1B[2J\r\nnext").collect::<Vec<_>>(),
            ["red␛[2J", "next"]
        );
    }

    #[test]
    fn wide_characters_count_twice() {
        assert_eq!(fit("日本語です".into(), Some(6)), "日本…");
        assert_eq!(fit("日本語".into(), Some(6)), "日本語");
    }
}
