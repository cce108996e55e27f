//! The reports on what agents ran, changed, said and cost.

use std::path::Path;

use jiff::tz::TimeZone;
use turnseal_core::{Seq, Timestamp};
use turnseal_secrets::Rules;
use turnseal_shell::AuditRules;

use super::Recorder;
use crate::Result;
use crate::integrity::masking;
use crate::read::{Filter, Rows, Session, open, scope};
use crate::reports::{
    ActivityRow, BlameLine, Breach, CommandRow, CommitRange, CommitWork, CurrentUsage, Diff,
    Export, ExportFormat, ExportOptions, FileRow, GroupBy, Hit, Pattern, Prices, ResponseRow,
    Review, ReviewRules, Trouble, UnknownText, UsageRow, activity, audit, blame, contents, diff,
    export, responses, review, search, status, totals, troubles,
};

impl Recorder {
    /// The commands of one session in its own order, or of all sessions by time.
    ///
    /// Across sessions, history that a fork copied is listed once.
    pub async fn commands(&self, filter: impl Into<Filter>) -> Result<Rows<CommandRow>> {
        let filter = filter.into();
        activity::commands(&scope::scope(&self.reader, &filter).await?, &filter).await
    }

    /// The files that editing tools changed, ordered like [`Recorder::commands`].
    pub async fn files(&self, filter: impl Into<Filter>) -> Result<Rows<FileRow>> {
        activity::files(&self.reader, filter.into()).await
    }

    /// Like [`Recorder::files`], plus the changes inferred from command lines: redirections,
    /// `sed -i`, `mv`, `rm` and the like. What a script or a build does internally is not seen.
    pub async fn files_with_inferred(&self, filter: impl Into<Filter>) -> Result<Rows<FileRow>> {
        let filter = filter.into();
        activity::files_with_inferred(&scope::scope(&self.reader, &filter).await?, &filter).await
    }

    /// The commands and the file changes, including inferred ones, merged by time.
    pub async fn activity(&self, filter: impl Into<Filter>) -> Result<Rows<ActivityRow>> {
        activity::activity(&self.reader, filter.into()).await
    }

    /// The net diff of editing tools and here-documents, usually for one session and its subagents.
    ///
    /// Edits that failed, were refused or lie in undone turns are left out.
    pub async fn diff(&self, filter: impl Into<Filter>) -> Result<Diff> {
        diff::diff(&self.reader, filter.into(), None).await
    }

    /// Like [`Recorder::diff`], for the filter's session as it stood after the record `last`, if given.
    pub async fn diff_at(&self, filter: Filter, last: Option<turnseal_core::Seq>) -> Result<Diff> {
        diff::diff(&self.reader, filter, last).await
    }

    /// Finds the author of each line of `text`, which the file at the absolute `path` holds now.
    ///
    /// All sessions are considered, and the filter only hides the authors that do not pass it. The
    /// filter's project is searched for the file, as well as the file's own.
    pub async fn blame(&self, path: &str, text: &str, filter: &Filter) -> Result<Rows<BlameLine>> {
        blame::blame(&self.integrity, path, text, filter).await
    }

    /// The text of a file as a session and its subagents left it, or as it stood after the record `at`.
    /// A relative `path` starts from the session's folder. It is never masked.
    pub async fn file_text(
        &self,
        session: &str,
        path: &str,
        at: Option<Seq>,
    ) -> Result<Result<String, UnknownText>> {
        contents::contents(&self.integrity.reader, session, path, at).await
    }

    /// What agents did for a range of commits: which lines they wrote, what they ran, and what an audit finds.
    pub async fn review(&self, range: &CommitRange, rules: &ReviewRules<'_>) -> Result<Review> {
        review::review(&self.integrity, range, rules).await
    }

    /// Every breach of `rules`, most severe first and then by time. `secrets` defines the secrets.
    pub async fn audit(
        &self,
        filter: &Filter,
        rules: &AuditRules,
        secrets: &Rules,
    ) -> Result<Rows<Breach>> {
        audit::audit(&self.integrity, filter, rules, secrets, false).await
    }

    /// Like [`Recorder::audit`], for showing findings beside a session. It takes the secrets from the
    /// cache that masking keeps, and does not search the records again.
    pub async fn findings(
        &self,
        filter: &Filter,
        rules: &AuditRules,
        secrets: &Rules,
    ) -> Result<Rows<Breach>> {
        audit::audit(&self.integrity, filter, rules, secrets, true).await
    }

    /// Every item that matches, by time. History that a fork copied is listed once, and what only
    /// an earlier version of a rewritten file has is marked as erased.
    ///
    /// With `mask`, or on a recorder that masks, secrets are masked first, so that they can be
    /// neither shown nor guessed at.
    pub async fn search(
        &self,
        pattern: &Pattern,
        filter: &Filter,
        mask: Option<&Rules>,
    ) -> Result<Rows<Hit>> {
        search::search(&masking::reader(&self.integrity, mask), pattern, filter).await
    }

    /// Tokens and cost, in order of key. A response that forks copied counts once, in the session
    /// that owns it, as in [`Recorder::list`].
    pub async fn usage(
        &self,
        filter: &Filter,
        by: &GroupBy,
        prices: &Prices,
    ) -> Result<Rows<UsageRow>> {
        totals::usage(&self.reader, filter, by, prices).await
    }

    /// The usage of the filter's session, and of its agent on the day and in the window of `now`. The
    /// rest of the filter is ignored. Its time does not grow with the store.
    pub async fn current_usage(
        &self,
        filter: &Filter,
        now: Timestamp,
        zone: &TimeZone,
        prices: &Prices,
    ) -> Result<CurrentUsage> {
        status::current(&self.integrity.reader, filter, (now, zone), prices).await
    }

    /// The work behind the commits of the repository around `folder`, for [`GroupBy::Commit`]. It covers
    /// the current branch's history since the first session that passes the filter.
    pub async fn commit_work(&self, folder: &Path, filter: &Filter) -> Result<CommitWork> {
        review::work::commit_work(&self.integrity.reader, folder, filter).await
    }

    /// Each response that [`Recorder::usage`] counts and each copy that it drops, by time.
    pub async fn responses(&self, filter: &Filter, prices: &Prices) -> Result<Rows<ResponseRow>> {
        responses::responses(&scope::scope(&self.reader, filter).await?, filter, prices).await
    }

    /// Every turn that [is troubled](crate::read::TurnHead::is_troubled), oldest first.
    pub async fn troubled_turns(&self, filter: &Filter) -> Result<Rows<Trouble>> {
        troubles::troubled_turns(&self.reader, filter).await
    }

    /// Opens the sessions of a session's subagents, and of theirs. For many, that is far quicker
    /// than opening each.
    pub async fn subagents(&self, query: &str) -> Result<Vec<Session>> {
        open::subagents_of(&self.reader, query).await
    }

    /// Exports the session that `query` names. With `rules`, the secrets that they find are masked.
    pub async fn export(
        &self,
        query: &str,
        format: ExportFormat,
        rules: Option<&Rules>,
        options: ExportOptions,
    ) -> Result<Export> {
        export::export(&masking::reader(&self.integrity, rules), query, format, options).await
    }
}
