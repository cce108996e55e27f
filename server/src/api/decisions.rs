//! The routes by which a person decides: on a host's approvals, and on requests to erase.

use axum::Extension;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::integrity::Erasure;
use turnseal::read::Window;
use turnseal::{Decision, Order, Seq};

use super::filter::Paged;
use super::params::Params;
use super::session::About;
use super::sync::JsonBody;
use crate::app::App;
use crate::caller::Caller;
use crate::failure::Result;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Approval {
    /// The request's id, as `TURN:ITEM`.
    approval: String,
    /// Whether permission is given.
    is_approved: bool,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Verdict {
    /// The erasure's id.
    erasure: String,
    /// Whether it is carried out, which cannot be undone.
    is_accepted: bool,
    /// Why. The log keeps it.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    /// The erasure's id.
    erasure: String,
}

/// A decision that is on disk.
#[derive(Serialize, JsonSchema)]
pub(super) struct Decided {
    /// The name under which it is recorded.
    by: String,
}

/// What accepting a request to redact would mask, without the secrets in it.
#[derive(Serialize, JsonSchema)]
pub(super) struct Loss {
    texts: Vec<LostText>,
}

#[derive(Serialize, JsonSchema)]
struct LostText {
    /// The number of its record.
    seq: Seq,
    text: String,
}

pub(super) async fn approval(
    app: App,
    Extension(caller): Extension<Caller>,
    Params(about): Params<About>,
    JsonBody(own): JsonBody<Approval>,
) -> Result<Decided> {
    let decision = if own.is_approved { Decision::Approved } else { Decision::Denied };
    let session = app.recorder.resolve(&about.session).await?;
    app.recorder.decide(&session, &own.approval, decision, &caller.name).await?;
    app.hub.count_news();
    Ok(Decided { by: caller.name })
}

pub(super) async fn erasures(app: App, Params(window): Params<Window>) -> Result<Paged<Erasure>> {
    let page = Paged::new(window, app.recorder.erasures().list().await?, 0, false);
    page.titled(&app, |row| Some(&row.session)).await
}

pub(super) async fn loss(app: App, Params(Named { erasure }): Params<Named>) -> Result<Loss> {
    let texts = app.recorder.erasures().texts(&erasure, &app.settings.secrets).await?;
    Ok(Loss { texts: texts.into_iter().map(|(seq, text)| LostText { seq, text }).collect() })
}

pub(super) async fn erasure(
    app: App,
    Extension(caller): Extension<Caller>,
    JsonBody(verdict): JsonBody<Verdict>,
) -> Result<Decided> {
    let (mut order, by) = (Order::by(&caller.name), caller.name);
    order.reason = verdict.reason.filter(|reason| !reason.is_empty());
    // A task of its own, so that a client that leaves does not stop it half way.
    let done = tokio::spawn(async move {
        let (erasures, ids) = (app.recorder.erasures(), [&*verdict.erasure]);
        let done = if verdict.is_accepted {
            erasures.accept(&ids, &order).await
        } else {
            erasures.refuse(&ids, &order).await
        };
        app.close_sessions();
        done
    });
    done.await.map_err(|_| turnseal::Error::Worker)??;
    Ok(Decided { by })
}
