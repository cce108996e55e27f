//! Which folders well-known programs create.

use turnseal_core::path;

use super::cmdlets::Bound;
use crate::options::{Options, before_subcommand};
use crate::paths::within;
use crate::script::Making;
use crate::value::TEMPORARY;

/// The folders that a command makes.
pub(crate) fn made_by(program: &str, args: &[String]) -> Vec<(String, Making)> {
    const VALUED: &str = "-m --mode -b -B -o -c --branch --depth --origin --config --reference \
        --filter --template --python --name";
    let global = Options::leading(args, before_subcommand(program));
    let rest = if program == "git" { &args[args.len() - global.operands.len()..] } else { args };
    let options = Options::new(rest, VALUED);
    let how = |accepts| if accepts { Making::IfMissing } else { Making::Anew };
    let (folders, making) = match (program, &options.operands[..]) {
        ("mktemp" | "New-TemporaryFile", _) => (vec![TEMPORARY], Making::Anew),
        ("mkdir" | "md", folders) => (folders.to_vec(), how(options.has("-p --parents -F"))),
        ("git", ["clone", _, folder] | ["worktree", "add", folder, ..])
        | ("gh", ["repo", "clone", _, folder, ..])
        | ("cargo", ["new", folder]) => (vec![*folder], Making::Anew),
        ("git", ["clone", source]) | ("gh", ["repo", "clone", source]) => {
            let name = path::file_name(source).rsplit(':').next().unwrap_or_default();
            (vec![name.trim_end_matches(".git")], Making::Anew)
        }
        ("git", ["init", folder])
        | ("venv" | "virtualenv", [folder])
        | ("uv", ["venv", folder]) => (vec![*folder], Making::IfMissing),
        ("New-Item", _) => {
            let bound = Bound::new(args);
            let made = bound.new_items().into_iter();
            return made.map(|item| (item, how(bound.has("-Force")))).collect();
        }
        _ => return Vec::new(),
    };
    let base = global.value("-C").filter(|_| program == "git").unwrap_or(".");
    folders.into_iter().map(|folder| (within(base, folder), making)).collect()
}
