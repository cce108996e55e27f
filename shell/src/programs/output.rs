//! Predicts what well-known programs print, where their arguments determine that.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{cmdlets, find};
use crate::options::Options;
use crate::value::{TEMPORARY, with_c_escapes};

/// Empty if it is unknown.
pub(crate) fn of(program: &str, args: &[String], input: &str, cwd: &str) -> String {
    let options = Options::leading(args, "");
    match (program, &options.operands[..]) {
        ("echo", words) if args.first().is_some_and(|flag| flag == "-e") => {
            with_c_escapes(&words.join(" ")) + "\n"
        }
        ("echo", words) => words.join(" ") + "\n",
        ("printf", [format]) => with_c_escapes(format),
        ("printf", [r"%s\n" | "%s", words @ ..]) => words.join("\n") + "\n",
        ("which", [name]) => (*name).to_owned(),
        ("pwd" | "Get-Location", _) => cwd.to_owned(),
        ("mktemp" | "New-TemporaryFile", _) => TEMPORARY.to_owned(),
        ("find", _) if args.iter().all(|arg| !arg.starts_with("-exec")) => {
            find::found(args).join("\n")
        }
        ("ls", names) if names.iter().all(|name| name.contains("*.")) => names.join("\n"),
        ("tee", _) | ("cat", [] | ["-"]) => input.to_owned(),
        ("base64", []) if options.has("-d -D --decode") => {
            let bytes = BASE64_STANDARD.decode(input.trim()).unwrap_or_default();
            String::from_utf8(bytes).unwrap_or_default()
        }
        _ => cmdlets::output(program, args, input).unwrap_or_default(),
    }
}
