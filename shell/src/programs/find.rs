//! Predicts which files `find` matches, and which commands it runs.

use std::ops::Range;

use crate::options::is_among;

const PATHS_MAX: usize = 16;

/// Paths that stand for the matches: `FOLDER/…/NAME` for each folder searched and each `-name`.
pub(crate) fn found(args: &[String]) -> Vec<String> {
    let args = &args[args.iter().take_while(|arg| is_among(arg, "-H -L -P")).count()..];
    let count = args.iter().take_while(|arg| !arg.starts_with(['-', '(', '!'])).count();
    let (folders, tests) = args.split_at(count);
    let folders = if folders.is_empty() { &[".".to_owned()] } else { folders };
    let branches = tests.split(|arg| is_among(arg, "-o -or"));
    let deletes = |arg: &String| arg == "-delete" || arg.starts_with("-exec");
    let is_skipped = |branch: &&[String]| {
        branch.iter().any(|arg| arg == "-prune") && !branch.iter().any(deletes)
    };
    let mut names: Vec<_> = branches.filter(|branch| !is_skipped(branch)).map(name).collect();
    let negates_group = tests.windows(2).any(|pair| is_among(&pair[0], "! -not") && pair[1] == "(");
    if names.is_empty() && tests.iter().any(|arg| arg == "-prune") {
        names.push(name(tests));
    }
    if negates_group || names.len().saturating_mul(folders.len()) > PATHS_MAX {
        names = vec![None];
    }
    let below = |folder: &String, name: &Option<&str>| {
        let name = name.map(|name| format!("/{name}")).unwrap_or_default();
        format!("{}/…{name}", folder.trim_end_matches('/'))
    };
    folders.iter().flat_map(|folder| names.iter().map(move |name| below(folder, name))).collect()
}

/// The name that these tests require. A test that follows an action does not restrict that action.
fn name(tests: &[String]) -> Option<&str> {
    let count =
        tests.iter().take_while(|arg| *arg != "-delete" && !arg.starts_with("-exec")).count();
    let is_negated = |at: usize| at > 0 && is_among(&tests[at - 1], "! -not");
    let after = |names| (0..count).find(|at| is_among(&tests[*at], names) && !is_negated(*at));
    let name = tests.get(after("-name -iname").or_else(|| after("-path -ipath"))? + 1)?;
    Some(name.trim_start_matches("*/").trim_start_matches("./")).filter(|name| *name != "*")
}

/// The ranges of the arguments that are commands to run.
pub(crate) fn executed(args: &[String]) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), None);
    for (at, arg) in args.iter().enumerate() {
        match start {
            None if is_among(arg, "-exec -execdir -ok -okdir") => start = Some(at + 1),
            Some(first) if arg == ";" || arg == "+" => {
                found.push(first..at);
                start = None;
            }
            _ => {}
        }
    }
    found.extend(start.map(|first| first..args.len()));
    found
}
