//! Programs that run other programs, and where in their arguments those are.

use std::ops::Range;

use crate::options::{Options, is_among};

/// Something that a program runs. Positions are those of its arguments.
pub(crate) enum Inner<'a> {
    /// A command of these words, in that folder.
    Words(Range<usize>, Option<&'a str>),
    /// A command of these words, in a container.
    Contained(Range<usize>),
    /// A command of these words, with what the program reads or finds as further arguments.
    Each(Range<usize>),
    /// Code in these words, joined by spaces.
    Code(Range<usize>),
    /// Code in the file that this word names.
    File(usize),
    /// Code on standard input.
    Input,
}

const SHELLS: &str = "sh bash zsh dash ksh ash fish";
const INTERPRETERS: &str = "python node perl ruby php pwsh powershell iex";

/// Each wrapper, its options with a value, and how many operands precede the command.
const WRAPPERS: [(&str, &str, usize); 13] = [
    ("sudo doas", "-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir --prompt", 0),
    ("env", "-u -C --unset --chdir", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("nohup setsid builtin command busybox unbuffer caffeinate coproc", "", 0),
    ("exec", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice ionice", "-n -c --adjustment --class", 0),
    ("stdbuf", "-i -o -e", 0),
    ("strace ltrace", "-e -o -p -s", 0),
    ("chroot taskset chrt", "", 1),
    ("flock", "-w -E --timeout", 1),
    ("npx bunx uvx", "-p --package --from --with", 0),
    ("xargs", "-I -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file", 0),
];

/// Whether the code that this program runs is shell code.
pub(crate) fn runs_shell_code(program: &str) -> bool {
    !is_interpreter(program)
}

fn is_interpreter(program: &str) -> bool {
    is_among(program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'), INTERPRETERS)
}

pub(crate) fn inner<'a>(program: &str, args: &'a [String]) -> Vec<Inner<'a>> {
    let end = args.len();
    let after = |valued| end - Options::leading(args, valued).operands.len();
    let following = |names| Some(args.iter().position(|arg| is_among(arg, names))? + 1);
    let code = |at: usize| Inner::Code(at..end.min(at + 1));
    let one = match program {
        "find" => return executed_by_find(args),
        "eval" => Some(Inner::Code(after("")..end)),
        "watch" => Some(Inner::Code(after("-n --interval")..end)),
        "trap" => Some(code(after(""))).filter(|_| end > 1),
        "source" | "." => Some(Inner::File(0)),
        "su" | "runuser" => Some(following("-c -lc --command").map_or(Inner::Input, code)),
        "flock" if following("-c").is_some() => following("-c").map(code),
        "env" if args.first().is_some_and(|arg| arg == "-S") => Some(Inner::Code(1..end)),
        "ssh" => Some(match after("-p -i -l -o -F -J -L -R -D -b -c -E -S -W") + 1 {
            start if start < end => Inner::Code(start..end),
            _ => Inner::Input,
        }),
        "docker" | "podman" | "docker-compose" | "kubectl" => contained(program, args),
        "uv" | "poetry" | "pipenv" | "bundle" | "pnpm" => {
            args.first().filter(|verb| is_among(verb, "run exec")).map(|_| {
                let rest = Options::leading(&args[1..], "--with -p --python --project").operands;
                Inner::Words(end - rest.len()..end, None)
            })
        }
        _ if is_among(program, SHELLS) || is_interpreter(program) => interpreted(program, args),
        _ => wrapped(program, args),
    };
    one.into_iter().collect()
}

fn contained<'a>(program: &str, args: &[String]) -> Option<Inner<'a>> {
    const VALUED: &str = "-e -u -w -v -p -c -n --env --env-file --user --workdir --volume --name --network --container --namespace";
    let verb = args.iter().position(|arg| is_among(arg, "exec run"))?;
    let start = match args.iter().position(|arg| arg == "--").filter(|_| program == "kubectl") {
        Some(dashes) => dashes + 1,
        // The first operand is the container or the image.
        None => args.len() + 1 - Options::leading(&args[verb + 1..], VALUED).operands.len(),
    };
    Some(Inner::Contained(start.min(args.len())..args.len()))
}

fn interpreted<'a>(program: &str, args: &[String]) -> Option<Inner<'a>> {
    let is_shell = runs_shell_code(program);
    let options = Options::leading(args, if is_shell { "-o -O --rcfile" } else { "-W -X" });
    let at = args.len() - options.operands.len();
    match options.operands.first() {
        _ if options.has("--version --help") => None,
        _ if options.has(if is_shell { "-n" } else { "-m" }) => None,
        Some(_) if options.has(if is_shell { "-c" } else { "-c -e -E -p -r --eval" }) => {
            Some(Inner::Code(at..at + 1))
        }
        Some(file) if !(is_among(file, "- /dev/stdin") || is_shell && options.has("-s")) => {
            Some(Inner::File(at))
        }
        _ => Some(Inner::Input),
    }
}

fn wrapped<'a>(program: &str, args: &'a [String]) -> Option<Inner<'a>> {
    let (_, valued, skipped) = WRAPPERS.iter().find(|(names, ..)| is_among(program, names))?;
    let options = Options::leading(args, valued);
    let is_setting = |word: &&&str| {
        **word == "-" || word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', ' ']))
    };
    let rest = options.operands.iter().skip(*skipped).skip_while(is_setting).count();
    let words = args.len() - rest..args.len();
    match program {
        "command" if options.has("-v -V") => None,
        "sudo" if options.has("-l --list") => None,
        "sudo" if rest == 0 && options.has("-s -i") => Some(Inner::Input),
        "sudo" => Some(Inner::Words(words, options.value("-D --chdir"))),
        "env" => Some(Inner::Words(words, options.value("-C --chdir"))),
        "xargs" => Some(Inner::Each(words)),
        _ => Some(Inner::Words(words, None)),
    }
}

fn executed_by_find<'a>(args: &[String]) -> Vec<Inner<'a>> {
    let (mut found, mut start) = (Vec::new(), None);
    for (at, arg) in args.iter().enumerate() {
        match start {
            None if is_among(arg, "-exec -execdir -ok -okdir") => start = Some(at + 1),
            Some(first) if arg == ";" || arg == "+" => {
                found.push(Inner::Each(first..at));
                start = None;
            }
            _ => {}
        }
    }
    found.extend(start.map(|first| Inner::Each(first..args.len())));
    found
}

/// A path for whatever `find` finds: `…` below the first folder that it searches.
pub(crate) fn found_by_find(args: &[String]) -> String {
    let first = args.iter().find(|arg| !is_among(arg, "-H -L -P"));
    let folder = first.filter(|arg| !arg.starts_with(['-', '(', '!'])).map_or(".", String::as_str);
    format!("{}/…", folder.trim_end_matches('/'))
}
