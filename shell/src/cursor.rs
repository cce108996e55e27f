//! A cursor over text, for the hand-written parsers.

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self(text)
    }

    pub(crate) fn rest(&self) -> &'a str {
        self.0
    }

    pub(crate) fn peek(&self) -> Option<char> {
        self.0.chars().next()
    }

    pub(crate) fn take(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    /// Skips `start` if the rest begins with it, ignoring ASCII case.
    pub(crate) fn eat(&mut self, start: &str) -> bool {
        let parts = self.0.split_at_checked(start.len());
        let parts = parts.filter(|(head, _)| head.eq_ignore_ascii_case(start));
        parts.inspect(|(_, rest)| self.0 = rest).is_some()
    }

    pub(crate) fn take_while(&mut self, is_taken: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(|c| !is_taken(c)).unwrap_or(self.0.len()));
        taken
    }

    /// Takes the text before `end`, and skips `end`. Does not move if there is no `end`.
    pub(crate) fn until(&mut self, end: &str) -> Option<&'a str> {
        let taken;
        (taken, self.0) = self.0.split_once(end)?;
        Some(taken)
    }

    /// The text consumed since the cursor was at `earlier`.
    pub(crate) fn since(&self, earlier: Self) -> &'a str {
        earlier.0.get(..earlier.0.len().saturating_sub(self.0.len())).unwrap_or_default()
    }
}
