//! `turnseal completions` and `turnseal man`, which are generated from the help.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::context::{Context, Status};

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal completions bash >> ~/.bash_completion")]
pub(crate) struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal man ~/.local/share/man/man1")]
pub(crate) struct ManArgs {
    /// The folder to write them into
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// The command without those that only turnseal itself calls.
fn public(cli: &Command) -> Command {
    Command::new("turnseal")
        .version(env!("CARGO_PKG_VERSION"))
        .about(cli.get_about().cloned().unwrap_or_default())
        .after_help(cli.get_after_help().cloned().unwrap_or_default())
        .args(cli.get_arguments())
        .subcommand_required(true)
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()))
}

pub(crate) fn completions(
    args: &CompletionsArgs,
    cli: &Command,
    context: &mut Context,
) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public(cli), "turnseal", &mut script);
    context.out.bytes(&script).map(|()| Status::Success)
}

pub(crate) fn man(ManArgs { folder }: &ManArgs, cli: &Command) -> Result<Status> {
    let mut cli = public(cli).disable_help_subcommand(true);
    cli.build();
    let written = std::fs::create_dir_all(folder).and_then(|()| write_pages(&cli, folder));
    written
        .with_context(|| format!("cannot write into {}", folder.display()))
        .map(|()| Status::Success)
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let man = Man::new(command.clone().after_help(None));
    let man = man.source(concat!("turnseal ", env!("CARGO_PKG_VERSION")));
    let (mut page, mut rest) =
        (std::fs::File::create(folder.join(man.get_filename()))?, Roff::new());
    man.render(&mut page)?;
    rest.control("SH", ["ENVIRONMENT"]);
    for (variable, flag) in command.get_arguments().filter_map(|a| a.get_env().zip(a.get_long())) {
        rest.control("TP", []).text([bold(variable.to_string_lossy())]);
        rest.text([roman(format!("Stands for --{flag}"))]);
    }
    // These lines are laid out already.
    rest.control("SH", ["NOTES AND EXAMPLES"]).control("nf", []);
    rest.text([roman(command.get_after_help().unwrap_or_default().to_string())]).control("fi", []);
    page.write_all(rest.render().as_bytes())?;
    command.get_subcommands().try_for_each(|command| write_pages(command, folder))
}
