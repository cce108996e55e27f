//! What well-known programs do to the files in their arguments.

use turnseal_core::path;

use super::{cmd, cmdlets, find};
use crate::Effect::{self, Create, Delete, MoveFrom, MoveTo, Read, Write};
use crate::options::{Options, before_subcommand, has_switch, is_among};
use crate::paths::{PATH_BYTES_MAX, within};
use crate::script::{Effects, all};
use crate::value::Value;

/// Programs that do one thing to every operand, with their options that take a value.
const PLAIN: [(&str, &str, Effect); 9] = [
    ("rm rmdir unlink trash rimraf", "", Delete),
    ("shred", "-n -s", Write),
    ("tee sponge", "", Write),
    ("truncate", "-s -r --size --reference", Write),
    ("touch", "-d -t -r --date --reference", Create),
    ("mkdir mkfifo", "-m --mode", Create),
    ("head tail", "-n -c --lines --bytes", Read),
    ("cut", "-d -f -c -b", Read),
    ("cat tac nl less more bat base64 xxd od hexdump strings diff uniq source . type", "", Read),
];
const GREP_VALUED: &str = "-e -f -A -B -C -m -g -t --regexp --file --glob --iglob --type \
    --include --exclude --exclude-dir --max-count --max-depth --context --after-context \
    --before-context";
const CURL_SENDS: &str = "-d -F --data --data-binary --data-urlencode --data-ascii --json --form";

pub(crate) fn of(program: &str, args: &[String], input: &Value) -> Effects {
    match program.starts_with(|c: char| c.is_uppercase() || "[.".contains(c)) && program != "." {
        true => cmdlets::effects(program, args, input),
        false => cmd::effects(program, args).unwrap_or_else(|| of_unix(program, args)),
    }
}

/// Whether what the command deletes goes with all that is below it.
pub(crate) fn deletes_trees(program: &str, args: &[String]) -> bool {
    match program {
        "rm" => Options::new(args, "").has("-r -R --recursive"),
        "rd" | "rmdir" | "del" | "erase" => has_switch(args, "s"),
        "Remove-Item" => args.iter().any(|arg| arg == "-Recurse"),
        "[io.directory]::delete" => args.len() > 1,
        "git" => args.iter().any(|arg| arg == "worktree"),
        _ => program == "rimraf",
    }
}

fn of_unix(program: &str, args: &[String]) -> Effects {
    if let Some((_, valued, effect)) = PLAIN.iter().find(|(names, ..)| is_among(program, names)) {
        return all(Options::new(args, valued).operands, *effect);
    }
    match program {
        "mv" => copies(args, "-t -S", Some(MoveFrom), MoveTo),
        "cp" => copies(args, "-t -S", Some(Read), Write),
        "install" if Options::new(args, "").has("-d") => of_unix("mkdir", args),
        "install" => copies(args, "-t -m -o -g", Some(Read), Write),
        "ln" => copies(args, "-t -S", None, Create),
        "rsync" | "scp" => {
            let valued = if program == "scp" { "-i -P -o -F -J" } else { "-e --exclude --include" };
            let mut effects = copies(args, valued, Some(Read), Write);
            let is_remote = |file: &str| {
                !path::is_absolute(file) && file.split('/').next().unwrap_or("").contains(':')
            };
            effects.retain(|(file, _)| !is_remote(file));
            effects
        }
        "sed" | "gsed" => {
            // The BSD form takes a suffix, which is nearly always empty.
            let args: Vec<_> = args.iter().filter(|arg| !arg.is_empty()).cloned().collect();
            let is_in_place = |arg: &String| {
                let letters = arg.strip_prefix('-').unwrap_or_default();
                arg.starts_with("--in-place")
                    || letters.trim_start_matches(['E', 'r', 'n', 's', 'z']).starts_with('i')
            };
            let effect = if args.iter().any(is_in_place) { Write } else { Read };
            all(after_script(&Options::new(&args, "-e -f --expression --file")), effect)
        }
        "perl" if Options::new(args, "-e -E -M -I").has("-i") => {
            all(Options::new(args, "-e -E -M -I").operands, Write)
        }
        "grep" | "egrep" | "fgrep" | "rg" => {
            let is_colour = |pair: &[String]| {
                is_among(&pair[0], "--color --colour") && is_among(&pair[1], "always never auto")
            };
            let colours: Vec<_> = args.windows(2).map(is_colour).collect();
            let is_kept = |(at, _): &(usize, _)| *at == 0 || !colours[at - 1];
            let args: Vec<_> =
                args.iter().cloned().enumerate().filter(is_kept).map(|(_, arg)| arg).collect();
            all(after_script(&Options::new(&args, GREP_VALUED)), Read)
        }
        "awk" | "gawk" => {
            let options = Options::new(args, "-f -F -v -i");
            let effect = if options.value("-i") == Some("inplace") { Write } else { Read };
            all(after_script(&options), effect)
        }
        "jq" | "yq" => {
            // These options take a name too, which reads as the option's value.
            let options = Options::new(args, "--arg --argjson --slurpfile --rawfile -o -p");
            let values = options.values("--arg --argjson --slurpfile --rawfile").len();
            let has_verb =
                options.operands.first().is_some_and(|verb| is_among(verb, "e eval ea eval-all"));
            let files = options.operands.iter().skip(1 + values + usize::from(has_verb)).copied();
            all(files, if options.has("-i") { Write } else { Read })
        }
        "openssl" => {
            let options = Options::new(args, "-in -key -inkey -out");
            [all(options.values("-in -key -inkey"), Read), all(options.values("-out"), Write)]
                .concat()
        }
        "sort" => {
            let options = Options::new(args, "-o -k -t --output");
            [all(options.values("-o --output"), Write), all(options.operands, Read)].concat()
        }
        "dd" => {
            let named = |key| args.iter().filter_map(move |arg| arg.strip_prefix(key));
            [all(named("if="), Read), all(named("of="), Write)].concat()
        }
        "find" if args.iter().any(|arg| arg == "-delete") => {
            all(find::found(args).iter().map(String::as_str), Delete)
        }
        "curl" | "wget" => transfers(program, args),
        "tar" => archives(args),
        "zip" => {
            let mut files = Options::new(args, "-x").operands.into_iter();
            [all(files.next(), Write), all(files, Read)].concat()
        }
        "unzip" => all(Options::new(args, "-d").value("-d"), Write),
        "git" => in_work_tree(args),
        _ => Vec::new(),
    }
}

/// The operands after the script or pattern, which is the first unless an option gives it.
fn after_script<'a>(options: &Options<'a>) -> Vec<&'a str> {
    let is_given = options.has("-e -f --expression --regexp --file --files");
    options.operands.iter().skip(usize::from(!is_given)).copied().collect()
}

/// The effects of a copy or move. The target counts as a folder only if the arguments show that.
fn copies(args: &[String], valued: &str, from: Option<Effect>, to: Effect) -> Effects {
    let options = Options::new(args, valued);
    let (folder, mut sources) = (options.value("-t --target-directory"), options.operands);
    let Some(target) = folder.or_else(|| sources.pop()) else { return Vec::new() };
    let is_folder = folder.is_some()
        || sources.len() > 1
        || target.ends_with('/')
        || is_among(path::file_name(target), ". .. ~");
    let mut effects = Vec::new();
    for source in sources {
        effects.extend(from.map(|from| (source.to_owned(), from)));
        effects.push(match is_folder && target.len() <= PATH_BYTES_MAX {
            true => (within(target, path::file_name(source)), to),
            false => (target.chars().take(PATH_BYTES_MAX).collect(), to),
        });
    }
    effects
}

fn transfers(program: &str, args: &[String]) -> Effects {
    let (saves, uploads, others) = match program {
        "curl" => ("-o --output", "-T --upload-file", "-H -X -u -A -w -m --header"),
        _ => ("-O --output-document", "--post-file --body-file", "-P -o -U --header"),
    };
    let options = Options::new(args, &[saves, uploads, others, CURL_SENDS].join(" "));
    let sent = options.values(CURL_SENDS).into_iter().filter_map(|data| {
        data.strip_prefix('@').or_else(|| data.split_once("=@").map(|(_, file)| file))
    });
    let mut effects =
        [all(sent.chain(options.values(uploads)), Read), all(options.values(saves), Write)]
            .concat();
    let keeps_name = match program {
        "curl" => options.has("-O --remote-name"),
        _ => !options.has(saves) && !options.has("--spider"),
    };
    let folder = options.value("-P --directory-prefix").unwrap_or(".");
    for url in options.operands.iter().filter(|url| keeps_name && url.contains("://")) {
        let name = path::file_name(url.split(['?', '#']).next().unwrap_or(url));
        effects.push((within(folder, name), Write));
    }
    effects
}

fn archives(args: &[String]) -> Effects {
    let mut args = args.to_vec();
    if let Some(first) = args.first_mut().filter(|first| !first.starts_with('-')) {
        first.insert(0, '-');
    }
    let options = Options::new(&args, "-f -C --file --directory --exclude");
    let (archive, folder) = (options.value("-f --file"), options.value("-C --directory"));
    if options.has("-c --create") {
        let packed =
            options.operands.iter().map(|file| (within(folder.unwrap_or("."), file), Read));
        packed.chain(all(archive, Write)).collect()
    } else {
        all(folder.filter(|_| options.has("-x --extract")), Write)
    }
}

fn in_work_tree(args: &[String]) -> Effects {
    let global = Options::leading(args, before_subcommand("git"));
    let rest = &args[args.len() - global.operands.len()..];
    let Some((verb, rest)) = rest.split_first() else { return Vec::new() };
    let options = Options::new(rest, "-s --source");
    let effects = match verb.as_str() {
        _ if options.has("-n --dry-run --cached") => Vec::new(),
        "rm" | "mv" => of_unix(verb, rest),
        // Without force, git refuses to remove a tree that has changes.
        "worktree" if options.operands.first() == Some(&"remove") && options.has("-f --force") => {
            all(options.operands.into_iter().skip(1), Delete)
        }
        "show" | "cat-file" => {
            all(options.operands.iter().filter_map(|name| Some(name.split_once(':')?.1)), Read)
        }
        "restore" if !options.has("-S --staged") || options.has("-W --worktree") => {
            all(options.operands, Write)
        }
        "checkout" => {
            all(rest.iter().map(String::as_str).skip_while(|arg| *arg != "--").skip(1), Write)
        }
        _ => Vec::new(),
    };
    match global.value("-C") {
        Some(folder) => {
            effects.into_iter().map(|(file, how)| (within(folder, &file), how)).collect()
        }
        None => effects,
    }
}
