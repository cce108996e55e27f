//! Programs that run other programs, and where the inner command lies in their arguments.

mod remote;
mod runners;
mod windows;

use std::ops::Range;

use crate::options::{Options, is_among};
use crate::programs::find;

pub(crate) use self::remote::is_remote;
pub(crate) use self::runners::without_version;

/// Something that a program runs. Positions are those of its arguments.
pub(crate) enum Inner<'a> {
    /// A command of these words, in that folder.
    Words(Range<usize>, Option<&'a str>),
    /// A command of these words, with what the program reads or finds as further arguments.
    Each(Range<usize>),
    /// Code in these words, joined by spaces.
    Code(Range<usize>),
    /// Code that had to be decoded or put together.
    Text(String),
    /// Code in the file that this word names.
    File(usize),
    /// Code on standard input.
    Input,
    /// Code that could not be decoded.
    Unreadable,
}

pub(crate) const POSIX_SHELLS: &str = "sh bash zsh dash ksh ash fish";
const INTERPRETERS: &str = "python py node perl ruby php";

/// Each wrapper, its options with a value, and how many operands precede the command.
const WRAPPERS: [(&str, &str, usize); 17] = [
    ("sudo doas pkexec", "-u -g -h -p -C -D -R -T -U -r -t --user --group --chdir --prompt", 0),
    ("env cross-env", "-u -C --unset --chdir", 0),
    ("timeout gtimeout", "-s -k --signal --kill-after", 1),
    ("nohup setsid builtin command busybox unbuffer caffeinate coproc chronic winpty", "", 0),
    ("fakeroot unshare xvfb-run proxychains proxychains4 torsocks corepack", "", 0),
    ("exec", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice ionice", "-n -c --adjustment --class", 0),
    ("stdbuf", "-i -o -e", 0),
    ("strace ltrace", "-e -o -p -s", 0),
    ("chroot taskset chrt gosu su-exec", "", 1),
    ("flock", "-w -E --timeout", 1),
    ("sshpass", "-p -f -d -P", 0),
    ("nsenter systemd-run", "-t -p --target --unit --property", 0),
    ("wsl", "-d -u --distribution --user --cd", 0),
    ("dotenv env-cmd", "-e -f -c -v", 0),
    (
        "xargs parallel",
        "-I -j -n -P -L -d -E -s -a --jobs --max-args --max-procs --delimiter --arg-file",
        0,
    ),
];

/// Whether the code that this program runs is in a language other than a shell's.
pub(crate) fn is_interpreter(program: &str) -> bool {
    is_among(program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'), INTERPRETERS)
}

pub(crate) fn inner<'a>(program: &str, args: &'a [String]) -> Vec<Inner<'a>> {
    let end = args.len();
    let after = |valued| first_operand(args, 0, valued);
    let has = |names| following(args, names).is_some();
    let code = |at: usize| Inner::Code(at..end.min(at + 1));
    let one = match program {
        "find" => return find::executed(args).into_iter().map(Inner::Each).collect(),
        "cmd" | "powershell" | "pwsh" | "Invoke-Expression" | "Start-Process" => {
            return windows::inner(program, args);
        }
        "fd" | "fdfind" => {
            following(args, "-x -X --exec --exec-batch").map(|at| Inner::Each(at..end))
        }
        "eval" => Some(Inner::Code(after("")..end)),
        "watch" => Some(Inner::Code(after("-n --interval")..end)),
        "trap" => Some(code(after(""))).filter(|_| end > 1),
        "source" | "." => Some(Inner::File(0)),
        "at" | "batch" => Some(Inner::Input),
        "runuser" if has("--") => following(args, "--").map(|at| Inner::Words(at..end, None)),
        "su" | "runuser" => Some(following(args, "-c -lc --command").map_or(Inner::Input, code)),
        "flock" | "script" if has("-c -qc") => following(args, "-c -qc").map(code),
        "npx" if Options::leading(args, "-p --package").has("-c --call") => {
            following(args, "-c --call").map(code)
        }
        "nix-shell" => following(args, "--run --command").map(code),
        "env" if args.first().is_some_and(|arg| arg == "-S") => Some(Inner::Code(1..end)),
        "git" if has("submodule") => {
            following(args, "foreach").map(|at| Inner::Code(first_operand(args, at, "")..end))
        }
        "git" if has("rebase") => following(args, "-x --exec").map(code),
        "tmux" if has("send-keys send") => {
            following(args, "send-keys send").map(|at| code(first_operand(args, at, "-t")))
        }
        "tmux" => following(args, "new new-session new-window split-window")
            .map(|at| Inner::Code(first_operand(args, at, "-s -n -c -t -x -y -e")..end)),
        "screen" if !has("-X -r -ls") => Some(Inner::Words(after("-S -c")..end, None)),
        _ if is_among(program, POSIX_SHELLS) || is_interpreter(program) => {
            interpreted(program, args)
        }
        _ if is_remote(program) => remote::inner(program, args),
        _ => wrapped(program, args).or_else(|| runners::inner(program, args)),
    };
    one.into_iter().collect()
}

/// The position after the first of these words.
fn following(args: &[String], names: &str) -> Option<usize> {
    Some(args.iter().position(|arg| is_among(arg, names))? + 1)
}

/// The position of the first operand from `start` on, or the end.
fn first_operand(args: &[String], start: usize, valued: &str) -> usize {
    args.len() - Options::leading(args.get(start..).unwrap_or_default(), valued).operands.len()
}

fn interpreted<'a>(program: &str, args: &[String]) -> Option<Inner<'a>> {
    let is_shell = !is_interpreter(program);
    let options = Options::leading(args, if is_shell { "-o -O --rcfile" } else { "-W -X" });
    let at = args.len() - options.operands.len();
    match options.operands.first() {
        _ if options.has("--version --help") || is_shell && options.has("-n") => None,
        _ if program.starts_with("py") && options.has("-m") => {
            Some(Inner::Words(at..args.len(), None))
        }
        Some(_) if options.has(if is_shell { "-c" } else { "-c -e -E -p -r --eval" }) => {
            Some(Inner::Code(at..at + 1))
        }
        // A framework's own command line.
        Some(file)
            if !is_shell
                && is_among(
                    turnseal_core::path::file_name(file),
                    "manage.py artisan console rails rake",
                ) =>
        {
            Some(Inner::Words(at..args.len(), None))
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
        is_among(word, "- --")
            || program == "dotenv" && **word == "run"
            || word.split_once('=').is_some_and(|(name, _)| !name.contains(['/', ' ']))
    };
    let rest = options.operands.iter().skip(*skipped).skip_while(is_setting).count();
    let words = args.len() - rest..args.len();
    match program {
        "command" if options.has("-v -V") => None,
        "sudo" | "wsl" if options.has("-l --list --unregister") => None,
        "sudo" if rest == 0 && options.has("-s -i") => Some(Inner::Input),
        "sudo" => Some(Inner::Words(words, options.value("-D --chdir"))),
        "env" => Some(Inner::Words(words, options.value("-C --chdir"))),
        "parallel" if options.operands.contains(&":::") => Some(Inner::Words(words, None)),
        "xargs" | "parallel" => Some(Inner::Each(words)),
        _ => Some(Inner::Words(words, None)),
    }
}
