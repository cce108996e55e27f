//! The arguments that name one session, and opening it.

use anyhow::Result;
use turnseal::store::IfAbsent;
use turnseal::{Seq, Session, View};

use crate::context::Context;
use crate::output::note;

/// Names a session, and a version of it.
#[derive(clap::Args)]
pub(crate) struct SessionArgs {
    /// An id, a native id, or a unique prefix of either
    pub(crate) session: String,
    /// Of a file that was rewritten, read version N, from 1 [default: the latest]
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
}

impl SessionArgs {
    pub(crate) fn view(&self, at: Option<Seq>) -> View {
        let mut view = View::default();
        (view.at, view.generation) = (at, self.generation);
        view
    }

    pub(crate) async fn open(&self, at: Option<Seq>, context: &Context) -> Result<Session> {
        open_session(&self.session, self.view(at), context).await
    }
}

pub(crate) async fn open_session(query: &str, view: View, context: &Context) -> Result<Session> {
    let session = context.store.open(IfAbsent::Fail)?.session_in(query, view).await?;
    let records = session.summary().records;
    if view.at.is_some_and(|at| at >= records) {
        let last = records.saturating_sub(1);
        note!("its last record is {last}, so this is all of it");
    }
    Ok(session)
}
