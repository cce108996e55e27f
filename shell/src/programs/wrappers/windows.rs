//! What cmd and PowerShell are told to run.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Inner;
use crate::options::{is_among, is_switch};
use crate::programs::cmdlets::Bound;
use crate::value::BLOCK;

pub(super) fn inner<'a>(program: &str, args: &[String]) -> Vec<Inner<'a>> {
    match program {
        "cmd" => {
            let is_start = |arg: &String| is_switch(arg) && arg.ends_with(['c', 'C', 'k', 'K']);
            let start = args.iter().position(is_start);
            vec![start.map_or(Inner::Input, |at| Inner::Code(at + 1..args.len()))]
        }
        "Invoke-Expression" => match args.iter().position(|arg| arg != "-Command") {
            Some(at) => vec![Inner::Code(at..args.len())],
            None => vec![Inner::Input],
        },
        "Start-Process" => {
            let bound = Bound::new(args);
            let words = [bound.paths(), bound.values("-ArgumentList")].concat();
            let Some((file, rest)) = words.split_first() else { return Vec::new() };
            let line = Inner::Text(format!("\"{file}\" {}", rest.join(" ")));
            args.iter()
                .position(|arg| arg == file)
                .map(Inner::File)
                .into_iter()
                .chain([line])
                .collect()
        }
        _ => vec![given_to_powershell(program, args)],
    }
}

fn given_to_powershell<'a>(program: &str, args: &[String]) -> Inner<'a> {
    const VALUED: &str = "executionpolicy windowstyle workingdirectory inputformat outputformat \
        configurationname settingsfile psconsolefile version";
    let (mut at, end) = (0, args.len());
    let code = |at: usize| match args.get(at) {
        Some(first) if first != "-" && first != BLOCK => Inner::Code(at..end),
        _ => Inner::Input,
    };
    while let Some(arg) = args.get(at) {
        let name = arg.trim_start_matches(['-', '/']).to_ascii_lowercase();
        if name.len() == arg.len() || name.is_empty() || name.contains(['/', '.', ' ']) {
            let is_file = program == "pwsh" && arg != "-" || name.ends_with(".ps1");
            return if is_file && !arg.contains(' ') { Inner::File(at) } else { code(at) };
        } else if "command".starts_with(&name) {
            return code(at + 1);
        } else if "file".starts_with(&name) {
            return Inner::File(at + 1);
        } else if "encodedcommand".starts_with(&name) || name == "ec" {
            return args
                .get(at + 1)
                .and_then(|text| decoded(text))
                .map_or(Inner::Unreadable, Inner::Text);
        }
        let has_value = is_among(&name, "ep wd if of")
            || VALUED.split_whitespace().any(|known| known.starts_with(&name));
        at += 1 + usize::from(has_value);
    }
    Inner::Input
}

/// Base64 of UTF-16.
fn decoded(text: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(text).ok().filter(|bytes| bytes.len() % 2 == 0)?;
    let units = bytes.chunks_exact(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]]));
    char::decode_utf16(units).collect::<Result<_, _>>().ok()
}
