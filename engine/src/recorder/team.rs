//! Exchanging sessions with other stores, and serving a team.

use std::time::Duration;

use async_trait::async_trait;
use turnseal_core::Origin;
use turnseal_log::{Checkpoint, LogSlice, Patience};
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::integrity::Integrity;
use crate::team::peer::{Claim, Fetched, Inventory, Peer, SliceOutcome, Want};
use crate::team::tokens::{Role, Token};
use crate::team::transfer::{PushOptions, Transferred};
use crate::team::witness::{Pusher, Witnessed};
use crate::team::{receive, tokens, transfer, witness};

/// Long enough for another process to refresh the views after a small push.
const VIEWS_WAIT: Duration = Duration::from_millis(900);

impl Recorder {
    /// Has `to` witness a new checkpoint, and then sends it what it lacks of this store's sessions.
    ///
    /// Secrets are masked by the built-in rules. See [`PushOptions`] for `projects` and `relay`. If
    /// the push is interrupted, `to` keeps what it has received.
    pub async fn push(
        &self,
        to: &dyn Peer,
        projects: &[String],
        relay: bool,
    ) -> Result<Transferred> {
        let options = PushOptions { projects: projects.to_vec(), relay, ..PushOptions::default() };
        self.push_with(to, &options).await
    }

    /// Like [`Recorder::push`], with options.
    pub async fn push_with(&self, to: &dyn Peer, options: &PushOptions) -> Result<Transferred> {
        transfer::push_with(&self.integrity, to, options).await
    }

    /// Fetches what this store lacks of the sessions of `from`. Each keeps its origin and proof.
    ///
    /// An origin's key is pinned when its first session arrives. This store's own sessions change
    /// only if they are damaged here.
    pub async fn pull(&self, from: &dyn Peer) -> Result<Transferred> {
        transfer::pull(&self.integrity, from).await
    }

    /// The operations that a team's server needs on this store.
    pub fn team(&self) -> Team<'_> {
        Team(&self.integrity)
    }
}

/// A store's tokens, the stores that push to it, and its SQL views. See [`Recorder::team`].
pub struct Team<'a>(&'a Integrity);

impl Team<'_> {
    /// Makes a token, and returns it with its secret. The secret is not stored.
    pub async fn create_token(&self, name: &str, role: Role) -> Result<(Token, String)> {
        tokens::create_token(&self.0.journal, name, role).await
    }

    /// Every token, revoked ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        tokens::tokens(&self.0.journal).await
    }

    /// Revokes the token with this id, or all with this name, on every server of this store.
    pub async fn revoke_tokens(&self, id_or_name: &str) -> Result<Vec<Token>> {
        tokens::revoke_tokens(&self.0.journal, id_or_name).await
    }

    /// The token with this secret, unless it has been revoked.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<Token>> {
        tokens::authenticate(&self.0.journal, secret).await
    }

    /// Every store whose sessions have been pushed to this one or pulled into it.
    pub async fn origins(&self) -> Result<Vec<Witnessed>> {
        witness::origins(&self.0.journal).await
    }

    /// Lets an origin start over with any key and history, as it must after a restored backup or a
    /// lost key. Its sessions here stay, and still refuse records that contradict them.
    pub async fn reset_origin(&self, origin: Origin) -> Result<()> {
        witness::reset_origin(&self.0.journal, origin).await
    }

    /// Transfers an origin to the tokens named `owner`, so that its old owner can no longer push.
    pub async fn give_origin(&self, origin: Origin, owner: &str) -> Result<()> {
        witness::give_origin(self.0, origin, owner).await
    }

    /// Fails unless `pusher` may push for `origin`.
    pub async fn check_owner(&self, pusher: Pusher<'_>, origin: Origin) -> Result<()> {
        witness::check_owner(&self.0.journal, pusher, origin).await
    }

    /// Like [`Peer::witness`]. `pusher` is the holder of the token that the request came with.
    pub async fn witness_for(
        &self,
        pusher: Option<Pusher<'_>>,
        claim: Claim,
    ) -> Result<Checkpoint> {
        witness::witness_for(self.0, pusher, claim).await
    }

    /// Like [`Peer::receive`]. `pusher` is the holder of the token that the request came with.
    ///
    /// The sender's erasure of records that this store has becomes a [request](Recorder::erasures).
    /// It is carried out at once if it masks nothing but what `rules` find.
    pub async fn receive_from(
        &self,
        pusher: Option<Pusher<'_>>,
        slices: Vec<LogSlice>,
        rules: &Rules,
    ) -> Result<Vec<SliceOutcome>> {
        receive::receive_from(self.0, pusher, slices, rules).await
    }

    /// Whether the store has SQL views, as only a PostgreSQL store does.
    pub fn has_views(&self) -> bool {
        self.0.journal.store.sql().is_some()
    }

    /// Brings the SQL views up to date, and returns how many sessions had changed.
    pub async fn refresh_views(&self) -> Result<u64> {
        self.0.reader.index.sql.refresh_views().await
    }

    /// Like [`Team::refresh_views`], but it leaves them to a process that is already refreshing, and
    /// then returns `None`.
    pub async fn try_refresh_views(&self) -> Result<Option<u64>> {
        self.0.reader.index.sql.refresh_within(VIEWS_WAIT).await
    }

    /// Fails if the store takes no appends now, as on a full disk. It waits for no writer.
    pub async fn check_writable(&self) -> Result<()> {
        Ok(self.0.journal.store.check_writable().await?)
    }

    /// How long the store waits for what has stalled.
    pub fn patience(&self) -> &Patience {
        self.0.journal.store.patience()
    }
}

#[async_trait]
impl Peer for Recorder {
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory> {
        self.integrity.inventory(of).await
    }

    async fn witness(&self, claim: Claim) -> Result<Checkpoint> {
        self.integrity.witness(claim).await
    }

    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>> {
        self.integrity.receive(slices).await
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Fetched> {
        self.integrity.fetch(wants).await
    }
}
