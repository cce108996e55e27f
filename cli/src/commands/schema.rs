//! `turnseal schema`

use anyhow::Result;

use crate::context::{Context, Status};
use crate::render::PLAIN;

pub(crate) fn run(context: &mut Context) -> Result<Status> {
    let schema = turnseal::Event::schema();
    let text = if context.json { schema.to_string() } else { format!("{schema:#}") };
    context.out.line(PLAIN, text).map(|()| Status::Success)
}
