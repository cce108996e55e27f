//! `turnseal watch`

use anyhow::Result;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::live::watch::follow;

pub(crate) use crate::live::watch::Args;

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    follow(args, context.store.open(IfAbsent::Create)?, context).await
}
