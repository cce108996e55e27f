//! Anchors: the literals by which the prefilter tells that a built-in rule may match.
//!
//! Every match of a rule contains one of its anchors. They hold no character that JSON must escape.

/// Every anchor, with what must follow it, has at least this many bytes.
pub(crate) const WINDOW_BYTES: usize = 4;

/// What follows an anchor is read this far, and then taken to fit.
const LOOK_BYTES_MAX: usize = 256;

/// A literal of at least three bytes, and what must follow it.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    /// Anything may follow.
    Text(&'static str),
    /// At least ten characters of a token follow.
    Prefix(&'static str),
    /// In any case. `:` or `=` follows, perhaps after a digit, quotes and space.
    Name(&'static str),
    /// In any case. Anything may follow.
    Word(&'static str),
    /// The end of an XML attribute, which `value=` follows.
    Quoted(&'static str),
    /// `#` is any digit, `%` any hexadecimal one, and `?` any digit or letter.
    Shape(&'static str),
    /// `://`, with an `@` in the same word.
    UserInUrl,
}

impl Anchor {
    fn literal(self) -> &'static [u8] {
        match self {
            Self::Text(text) | Self::Prefix(text) | Self::Name(text) => text.as_bytes(),
            Self::Word(text) | Self::Quoted(text) | Self::Shape(text) => text.as_bytes(),
            Self::UserInUrl => b"://",
        }
    }

    /// Where the bytes lie that the prefilter looks for. The starts of names such as `typeform` and
    /// `messagebird` are in every record, and their ends are not.
    pub(crate) fn offset(self) -> usize {
        match self {
            Self::Name(name) => name.len().saturating_sub(WINDOW_BYTES + 1),
            _ => 0,
        }
    }

    /// The bytes that can stand so far past its offset.
    pub(crate) fn bytes_at(self, at: usize) -> Vec<u8> {
        match (self, self.literal().get(self.offset() + at)) {
            (Self::Shape(_), Some(shape)) => (0..128).filter(|byte| fits(*shape, *byte)).collect(),
            (_, Some(byte)) => vec![*byte],
            (_, None) => (0..32).collect(),
        }
    }

    pub(crate) fn begins(self, text: &[u8]) -> bool {
        let literal = self.literal();
        let Some((start, rest)) = text.split_at_checked(literal.len()) else { return false };
        let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte);
        match self {
            Self::Name(_) => start.eq_ignore_ascii_case(literal) && begins_with_separator(rest),
            Self::Word(_) => start.eq_ignore_ascii_case(literal),
            Self::Shape(_) => literal.iter().zip(start).all(|(shape, byte)| fits(*shape, *byte)),
            _ if start != literal => false,
            Self::Text(_) => true,
            Self::Quoted(_) => {
                let quotes = rest.iter().take_while(|byte| b"\\\"".contains(byte)).count();
                rest[quotes..].starts_with(b" value=")
            }
            Self::Prefix(_) => rest.get(..10).is_some_and(|token| token.iter().all(is_token)),
            Self::UserInUrl => {
                let end = rest.iter().take(LOOK_BYTES_MAX).find(|byte| b"@ \"".contains(byte));
                end.map_or(rest.len() > LOOK_BYTES_MAX, |end| *end == b'@')
            }
        }
    }
}

/// Whether `byte` is one that this character of an [`Anchor::Shape`] stands for.
fn fits(shape: u8, byte: u8) -> bool {
    match shape {
        b'#' => byte.is_ascii_digit(),
        b'%' => byte.is_ascii_hexdigit(),
        b'?' => byte.is_ascii_alphanumeric(),
        _ => byte == shape,
    }
}

fn begins_with_separator(mut text: &[u8]) -> bool {
    for _ in 0..LOOK_BYTES_MAX {
        text = match text {
            [b':' | b'=', ..] | [b'?', b'=', ..] => return true,
            [b'\\', b'n' | b't', rest @ ..] => rest,
            [b'0'..=b'9' | b'\\' | b'"' | b'\'' | b']' | b' ' | b'\t' | b'\n', rest @ ..] => rest,
            _ => return false,
        };
    }
    true
}
