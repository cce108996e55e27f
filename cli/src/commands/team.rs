//! `turnseal token` and `turnseal origins`, which administer a team's store.

use anyhow::{Context as _, Result};
use serde_json::json;
use turnseal::integrity::ErasureState;
use turnseal::store::IfAbsent;
use turnseal::team::{Role, Token, Witnessed};

use crate::context::{Context, Status, verdict};
use crate::output::{note, safe};
use crate::render::table::table;
use crate::render::{PLAIN, RED, words};

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal token create ci --role push")]
pub(crate) struct TokenArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token, and print it this once
    #[command(after_help = "Example: turnseal token create ci --role push")]
    Create {
        /// Whose it is. Tokens of one name push for the same stores
        name: String,
        /// What it allows
        #[arg(long, value_enum)]
        role: RoleName,
    },
    /// List the tokens, which is the default
    #[command(after_help = "Example: turnseal token list --json")]
    List,
    /// Revoke a token, or all of a name
    #[command(after_help = "Example: turnseal token revoke ci")]
    Revoke {
        /// An id or a name
        token: String,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    /// Push, for its own stores alone
    Push,
    /// Read and pull every session
    Read,
    /// Usage totals and metrics
    Usage,
    /// Everything
    Admin,
}

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 while a refusal stands.\nExample: turnseal origins 3fa9 --checkpoint >witnessed.txt"
)]
pub(crate) struct OriginsArgs {
    /// One store, by the start of its origin
    origin: Option<String>,
    /// Print its last checkpoint, countersigned, for `turnseal verify --checkpoint`
    #[arg(long, requires = "origin")]
    checkpoint: bool,
    /// Let it begin anew with any key and history, as after a restore from a backup
    #[arg(long, requires = "origin", conflicts_with = "checkpoint")]
    reset: bool,
    /// Let the tokens of this name push for it, in place of its owner's
    #[arg(long, value_name = "NAME", requires = "origin", conflicts_with_all = ["checkpoint", "reset"])]
    owner: Option<String>,
}

pub(crate) async fn token(args: TokenArgs, context: &mut Context) -> Result<Status> {
    let tokens = match args.action.unwrap_or(Action::List) {
        Action::Create { name, role } => return create(&name, role, context).await,
        Action::List => context.store.open_or_empty()?.team().tokens().await?,
        Action::Revoke { token } => {
            let recorder = context.store.open(IfAbsent::Fail)?;
            let revoked = recorder.team().revoke_tokens(&token).await?;
            recorder.close().await.map(|()| revoked)?
        }
    };
    let row = |token: &Token| {
        let revoked = token.revoked_at.map_or_else(|| "-".to_owned(), words::minute);
        [
            token.id.clone(),
            token.role.to_string(),
            words::minute(token.created_at),
            revoked,
            token.name.clone(),
        ]
    };
    if context.json {
        context.out.json_lines(&tokens)?;
    } else if tokens.is_empty() {
        note!("no tokens yet; `turnseal token create NAME --role ROLE` makes one");
    } else {
        table(
            &mut context.out,
            ["ID", "ROLE", "CREATED", "REVOKED", "NAME"],
            tokens.iter().map(row),
        )?;
    }
    Ok(Status::Success)
}

async fn create(name: &str, role: RoleName, context: &mut Context) -> Result<Status> {
    let role = match role {
        RoleName::Push => Role::Push,
        RoleName::Read => Role::Read,
        RoleName::Usage => Role::Usage,
        RoleName::Admin => Role::Admin,
    };
    let recorder = context.store.open(IfAbsent::Create)?;
    let (token, secret) = recorder.team().create_token(name, role).await?;
    recorder.close().await?;
    if context.json {
        let mut shown = json!(token);
        shown["token"] = secret.into();
        context.out.json_lines([shown])?;
    } else {
        context.out.line(PLAIN, secret)?;
        context.out.flush()?;
        note!("the store keeps only its hash, so it cannot be shown again");
    }
    Ok(Status::Success)
}

pub(crate) async fn origins(args: OriginsArgs, context: &mut Context) -> Result<Status> {
    let recorder = if args.origin.is_some() {
        context.store.open(IfAbsent::Fail)?
    } else {
        context.store.open_or_empty()?
    };
    let mut origins = recorder.team().origins().await?;
    if let Some(start) = &args.origin {
        origins.retain(|known| known.origin.to_string().starts_with(start));
        let [one] = &origins[..] else {
            let many = if origins.is_empty() { "no" } else { "more than one" };
            anyhow::bail!("{many} origin begins with `{start}`; `turnseal origins` lists them");
        };
        if args.checkpoint {
            let checkpoint =
                one.checkpoint.as_ref().context("no checkpoint of it has been witnessed")?;
            return context.out.bytes(checkpoint.as_bytes()).map(|()| Status::Success);
        } else if let Some(owner) = &args.owner {
            recorder.team().give_origin(one.origin, owner).await?;
            return recorder.close().await.map(|()| Status::Success).map_err(Into::into);
        } else if args.reset {
            recorder.team().reset_origin(one.origin).await?;
            note!("store {} may begin anew; its sessions here stay", one.origin);
            return recorder.close().await.map(|()| Status::Success).map_err(Into::into);
        }
    }
    let erasures = recorder.erasures().list().await?.into_iter();
    let waiting = erasures.filter(|erasure| erasure.state == ErasureState::Requested).count();
    if waiting > 0 {
        let requests = words::count(waiting as u64, "request");
        note!("{requests} to erase, which `turnseal erasures` lists");
    }
    verdict(print(&origins, context), origins.iter().all(|known| known.refusals.is_empty()))
}

fn print(origins: &[Witnessed], context: &mut Context) -> Result<()> {
    if context.json {
        return context.out.json_lines(origins);
    } else if origins.is_empty() {
        note!("no other store has pushed to this one, or been pulled into it");
        return Ok(());
    }
    let row = |known: &Witnessed| {
        let state = match (&known.key, &known.checkpoint) {
            _ if !known.refusals.is_empty() => "refused",
            (_, Some(_)) => "witnessed",
            (Some(_), None) => "pinned",
            (None, None) => "reset",
        };
        let owner = known.owner.clone().unwrap_or_else(|| "-".to_owned());
        [known.origin.to_string(), state.to_owned(), words::minute(known.at), owner]
    };
    table(&mut context.out, ["ORIGIN", "STATE", "SINCE", "OWNER"], origins.iter().map(row))?;
    for refusal in origins.iter().flat_map(|known| &known.refusals) {
        context.out.line(RED, safe::line(&format!("{}: {refusal}", words::minute(refusal.at))))?;
    }
    Ok(())
}
