//! The `turnseal` command: it parses, calls the library, and prints.

mod cli;
mod commands;
mod config;
mod context;
mod dates;
mod dispatch;
mod flags;
mod gate;
mod help;
mod hint;
mod input;
mod live;
mod output;
mod person;
mod refresh;
mod remote;
mod render;
mod replay;
mod report;
mod setup;
mod store;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use turnseal::store::Error as StoreError;

use crate::cli::{Cli, Command};
use crate::context::{Context, Status};
use crate::output::{ClosedPipe, Output, warn};
use crate::store::Location;

/// Threads contend for musl's own allocator. glibc's is as quick as this one, and takes less memory.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(store) = hook_store() {
        std::panic::set_hook(Box::new(|_| ()));
        let _ = std::panic::catch_unwind(|| commands::hook::run(&Location::new(store)));
        return ExitCode::SUCCESS;
    }
    if std::env::args_os().skip(1).eq(["help"]) {
        // The only failure is a reader that has gone away.
        let _ = help::print_commands(Cli::command());
        return ExitCode::SUCCESS;
    }
    silence_sled_panics();
    match run(Cli::of_this_process()) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) if error.is::<ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            warn("error", format!("{error:#}"));
            hint::hint(&error).into_iter().for_each(|hint| warn("hint", hint));
            let is_damage = matches!(
                error.downcast_ref(),
                Some(
                    turnseal::Error::Store(StoreError::Damaged(_))
                        | turnseal::Error::Diverged(_)
                        | turnseal::Error::Unsigned { .. }
                        | turnseal::Error::Refused(_)
                        | turnseal::Error::Remote { status: Some(409), .. }
                )
            );
            ExitCode::from(if is_damage { Status::Finding } else { Status::Failure } as u8)
        }
    }
}

/// If the command is `hook`, the store that it names. This bypasses the parser and ignores unknown
/// flags: the agent waits for every hook, and takes a parse error's status 2 as a veto.
fn hook_store() -> Option<Option<OsString>> {
    let (mut words, mut is_hook) = (std::env::args_os().skip(1), false);
    let mut store = std::env::var_os("TURNSEAL_STORE");
    while let Some(word) = words.next() {
        match word.to_str() {
            Some("--store") => store = words.next(),
            Some(word) if word.starts_with("--store=") => store = word.get(8..).map(Into::into),
            Some("-h" | "--help") => return None,
            Some("hook") => is_hook = true,
            _ if is_hook || word == "--json" || word == "--no-mask" => {}
            _ => return None,
        }
    }
    is_hook.then_some(store)
}

fn run(cli: Cli) -> anyhow::Result<Status> {
    let mut runtime = match cli.command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build()?;
    let mut context = Context {
        store: Location::new(cli.store),
        json: cli.json || cli.csv,
        no_mask: cli.no_mask,
        out: Output::stdout(),
        unimported: None,
    };
    anyhow::ensure!(
        !cli.csv || cli.command.is_query(),
        "--csv goes with a command that gives rows, such as list or commands"
    );
    context.out.rows = cli.csv.then(Vec::new);
    cli.tz.into_iter().for_each(dates::set_zone);
    config::old_folder::move_files();
    let status = runtime.block_on(cli.command.run(&mut context));
    let flushed = context.out.finish();
    // A closed pipe must not turn a finding into a success.
    status.and_then(
        |status| if status == Status::Success { flushed.map(|()| status) } else { Ok(status) },
    )
}

/// sled answers a damaged database with a panic, which the store catches and reports.
fn silence_sled_panics() {
    let default = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|location| location.file().contains("sled-0.34")) {
            default(panic);
        }
    }));
}
