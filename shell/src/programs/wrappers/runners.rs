//! Package and environment managers that run a program of a project.

use super::{Inner, first_operand, following};
use crate::options::{before_subcommand, is_among};

const VALUED: &str = "-p -n -w -e --package --from --with --python --project --directory --extra \
    --group --env-file --name --prefix --spec --workspace --environment";
/// Programs, and the subcommands after which a command follows.
const RUNNERS: [(&str, &str); 5] = [
    ("uv poetry pipenv pipx pdm hatch rye pixi conda mamba micromamba railway", "run"),
    ("bundle composer rbenv pyenv asdf", "exec"),
    ("npm", "exec x"),
    ("pnpm yarn", "exec dlx"),
    ("bun", "x"),
];
/// These take the command after `--`.
const DASHED: &str = "op doppler infisical dotenvx aws-vault chamber mise devbox";
/// Any other word after `pnpm`, `yarn` or `bun` names a script or a program of the project.
const OWN_VERBS: &str = "add audit bin build cache config create dedupe env i import info init \
    install link list ls node npm outdated pack patch prune publish rebuild remove rm set start \
    store test uninstall unlink unpublish up update upgrade version why workspaces";

pub(super) fn inner<'a>(program: &str, args: &[String]) -> Option<Inner<'a>> {
    let mut verb = first_operand(args, 0, before_subcommand(program));
    let is = |at: usize, names| args.get(at).is_some_and(|arg| is_among(arg, names));
    if program == "yarn" && is(verb, "workspace") {
        verb += 2;
    } else if program == "uv" && is(verb, "tool") {
        verb += 1;
    }
    let runs = |(names, verbs): &(&str, &'static str)| is_among(program, names) && is(verb, verbs);
    let start = match program {
        "npx" | "pnpx" | "bunx" | "uvx" => first_operand(args, 0, VALUED),
        _ if RUNNERS.iter().any(runs) => first_operand(args, verb + 1, VALUED),
        "pnpm" | "yarn" | "bun" => {
            let start = if is(verb, "run") { first_operand(args, verb + 1, "") } else { verb };
            Some(start).filter(|start| !is(*start, OWN_VERBS))?
        }
        "direnv" if is(verb, "exec") => verb + 2,
        "nix" => following(args, "-c --command")?,
        _ if is_among(program, DASHED) => following(args, "--")?,
        _ => return None,
    };
    Some(Inner::Words(start.min(args.len())..args.len(), None))
}

/// `prisma@6` as `prisma`.
pub(crate) fn without_version(program: &str) -> &str {
    program.split_once('@').map(|(name, _)| name).filter(|name| !name.is_empty()).unwrap_or(program)
}
