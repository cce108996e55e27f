//! `turnseal sweep`, the hidden command in which `watch` runs its full imports.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use turnseal::ImportOptions;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::flags::rules::MaskArgs;

/// Imports the paths on standard input, which NULs separate, and prints the report.
pub(crate) async fn run(mask: MaskArgs, context: &mut Context) -> Result<Status> {
    let (mut names, mut options) = (Vec::new(), ImportOptions::default());
    std::io::stdin().read_to_end(&mut names)?;
    let paths: Vec<PathBuf> =
        names.split(|byte| *byte == 0).map(turnseal_platform::path_of).collect();
    (options.mask, options.is_sweep) = (mask.rules()?, true);
    let report = context
        .store
        .open(IfAbsent::Fail)?
        .import_with(&paths, options, Default::default())
        .await?;
    context.out.json_lines([report]).map(|()| Status::Success)
}
