//! `turnseal watch`

use anyhow::Result;
use turnseal::store::IfAbsent;

use crate::context::Context;
use crate::live::watch::follow;
use crate::status::Status;

pub(crate) use crate::live::watch::Args;

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    follow(args, context.store.open(IfAbsent::Create)?, context).await
}
