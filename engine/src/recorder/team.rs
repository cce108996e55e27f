//! Exchanging sessions with other stores, and serving a team.

use async_trait::async_trait;
use turnseal_core::Origin;
use turnseal_log::{Checkpoint, LogSlice};
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::integrity::Integrity;
use crate::team::peer::{Claim, Fetched, Inventory, Peer, SliceOutcome, Want};
use crate::team::tokens::{Role, Token};
use crate::team::transfer::{PushOptions, Transferred};
use crate::team::witness::{Pusher, Witnessed};
use crate::team::{receive, tokens, transfer, witness};

impl Recorder {
    /// Sends `to` what it lacks of this store's sessions, after it has witnessed a new checkpoint.
    ///
    /// Secrets are masked by the built-in rules. See [`PushOptions`] for `projects` and `relay`. What
    /// `to` has taken stays there if the push is cut off.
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

    /// Takes what this store lacks of the sessions of `from`. Each keeps its origin and its proof.
    ///
    /// An origin's key is pinned when its first session arrives. This store's own sessions change
    /// only if they are damaged here.
    pub async fn pull(&self, from: &dyn Peer) -> Result<Transferred> {
        transfer::pull(&self.integrity, from).await
    }

    /// What a server needs in order to keep a team's sessions in this store.
    pub fn team(&self) -> Team<'_> {
        Team(&self.integrity)
    }
}

/// A store's tokens, the stores that push to it, and its SQL views. See [`Recorder::team`].
pub struct Team<'a>(&'a Integrity);

impl Team<'_> {
    /// Makes a token, and returns it with its secret, which cannot be had again.
    pub async fn create_token(&self, name: &str, role: Role) -> Result<(Token, String)> {
        tokens::create_token(&self.0.journal, name, role).await
    }

    /// Every token, revoked ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        tokens::tokens(&self.0.journal).await
    }

    /// Revokes the token with this id, or all with this name, from the next request on at every server.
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

    /// Lets an origin begin anew with any key and history, as one must that was restored from a backup
    /// or has lost its key. Its sessions here stay, and still take nothing that contradicts them.
    pub async fn reset_origin(&self, origin: Origin) -> Result<()> {
        witness::reset_origin(&self.0.journal, origin).await
    }

    /// Lets tokens named `owner`, and no longer those of its present one, push for an origin.
    pub async fn give_origin(&self, origin: Origin, owner: &str) -> Result<()> {
        witness::give_origin(self.0, origin, owner).await
    }

    /// Fails unless `pusher` may push for `origin`.
    pub async fn check_owner(&self, pusher: Pusher<'_>, origin: Origin) -> Result<()> {
        witness::check_owner(&self.0.journal, pusher, origin).await
    }

    /// [`Peer::witness`](super::Peer::witness), for someone who came with a token if there is a `pusher`.
    pub async fn witness_for(
        &self,
        pusher: Option<Pusher<'_>>,
        claim: Claim,
    ) -> Result<Checkpoint> {
        witness::witness_for(self.0, pusher, claim).await
    }

    /// [`Peer::receive`](super::Peer::receive), for someone who came with a token if there is a `pusher`.
    ///
    /// Where the sender has erased what this store has, that becomes a [request](Recorder::erasures).
    /// It is carried out at once if it masks nothing but what `rules` find.
    pub async fn receive_from(
        &self,
        pusher: Option<Pusher<'_>>,
        slices: Vec<LogSlice>,
        rules: &Rules,
    ) -> Result<Vec<SliceOutcome>> {
        receive::receive_from(self.0, pusher, slices, rules).await
    }

    /// Whether the store lies in a database, and so has SQL views.
    pub fn has_views(&self) -> bool {
        self.0.journal.store.sql().is_some()
    }

    /// Brings the SQL views up to date, and returns how many sessions had changed.
    pub async fn refresh_views(&self) -> Result<u64> {
        self.0.reader.index.refresh_views().await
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
