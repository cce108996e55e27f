//! PowerShell's cmdlets: their names and parameters, and what they do to files.

use crate::Effect::{Create, Delete, MoveFrom, MoveTo, Read, Write};
use crate::options::{is_among, is_switch};
use crate::paths::within;
use crate::script::{Effects, all};
use crate::value::{UNKNOWN, Value};

/// Each with its aliases. `curl`, `wget` and `sc` are left to the programs of those names.
const CMDLETS: [&str; 29] = [
    "Remove-Item ri rm del erase rd rmdir",
    "Get-ChildItem gci ls dir",
    "Get-Item gi",
    "Get-Content gc cat type",
    "Set-Content",
    "Add-Content ac",
    "Clear-Content clc",
    "Out-File",
    "Tee-Object tee",
    "New-Item ni",
    "New-TemporaryFile",
    "Copy-Item cpi cp copy",
    "Move-Item mi mv move",
    "Select-String sls",
    "Compress-Archive",
    "Set-Location sl cd chdir",
    "Push-Location pushd",
    "Pop-Location popd",
    "Get-Location gl pwd",
    "Join-Path",
    "Resolve-Path rvpa",
    "Write-Output echo write",
    "Where-Object where ?",
    "ForEach-Object %",
    "Select-Object select",
    "Invoke-Expression iex",
    "Invoke-WebRequest iwr",
    "Invoke-RestMethod irm",
    "Start-Process saps start",
];
const VERBS: &str = "Add Clear Compress ConvertFrom ConvertTo Copy Disable Enable Expand Export \
    ForEach Format Get Import Initialize Install Invoke Join Measure Move New Out Publish Push \
    Register Remove Rename Resolve Restart Select Set Sort Start Stop Test Uninstall Unregister \
    Where Write";
/// Any start of a parameter's name will do. Where that is ambiguous, the first here is taken.
const SWITCHES: &str = "-Recurse -Force -WhatIf -Confirm -Verbose -File -Directory -Hidden -Raw \
    -Append -NoNewline -PassThru -Wait -NoNewWindow -UseBasicParsing -SimpleMatch -CaseSensitive \
    -Quiet -List -NoClobber -AllMatches -NotMatch";
const VALUED: &str = "-Path -LiteralPath -Destination -DestinationPath -Filter -Include -Exclude \
    -ItemType -Name -Value -FilePath -ArgumentList -Uri -Method -Body -InFile -OutFile -Pattern \
    -ChildPath -Command";

pub(crate) fn is_cmdlet(name: &str) -> bool {
    let is_shaped = name.split_once('-').is_some_and(|(verb, noun)| {
        is_among(verb, VERBS) && noun.starts_with(char::is_uppercase) && !noun.contains('.')
    });
    is_shaped || full_name(name).is_some_and(|full| full.eq_ignore_ascii_case(name))
}

/// The cmdlet of this name or alias, if it is one whose effect is known.
pub(crate) fn full_name(name: &str) -> Option<&'static str> {
    let has = |names: &&&str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    CMDLETS.iter().find(has)?.split(' ').next()
}

/// Expands aliases and abbreviated parameters, so that a rule needs only one spelling.
pub(crate) fn spell_out(words: &mut Vec<Value>) {
    let Some((first, args)) = words.split_first() else { return };
    // As in `rd /s`, which is meant for cmd.
    let has_switch = args.iter().any(|arg| is_switch(&arg.text));
    let name = full_name(&first.text).filter(|_| !has_switch || first.text.contains('-'));
    let Some(name) = name else { return };
    let mut spelled = vec![Value::of(name)];
    for arg in args {
        let (given, value) = arg.text.split_once(':').unwrap_or((&arg.text, ""));
        let given = match &*given.to_ascii_lowercase() {
            "-rf" | "-fr" => "-recurse".to_owned(),
            "-lp" => "-literalpath".to_owned(),
            "-type" => "-itemtype".to_owned(),
            "-args" => "-argumentlist".to_owned(),
            other => other.to_owned(),
        };
        let names = || SWITCHES.split_whitespace().chain(VALUED.split_whitespace());
        let full = (given.len() > 1 && given.starts_with('-'))
            .then(|| names().find(|name| name.to_ascii_lowercase().starts_with(&given)));
        match full.flatten() {
            None => spelled.push(arg.clone()),
            Some(_) if value.eq_ignore_ascii_case("$false") => {}
            Some(full) => {
                spelled.push(Value::of(full));
                if !value.is_empty() && is_among(full, VALUED) {
                    spelled.push(Value { text: value.to_owned(), ..arg.like() });
                }
            }
        }
    }
    *words = spelled;
}

/// Arguments, bound to parameters.
pub(crate) struct Bound<'a> {
    named: Vec<(&'a str, &'a str)>,
    pub(crate) positional: Vec<&'a str>,
}

impl<'a> Bound<'a> {
    pub(crate) fn new(args: &'a [String]) -> Self {
        let (mut named, mut positional) = (Vec::<(&str, &str)>::new(), Vec::new());
        let mut args = args.iter().map(String::as_str).peekable();
        while let Some(arg) = args.next() {
            let list = named.last().map(|(name, _)| *name);
            let list = list.filter(|name| is_among(name, "-Include -Exclude -ArgumentList"));
            if is_among(arg, SWITCHES) || arg.starts_with('-') && arg.contains(':') {
                named.push((arg, ""));
            } else if arg.starts_with('-') && !arg.contains(' ') {
                let is_value = |next: &&str| arg == "-ArgumentList" || !next.starts_with('-');
                named.push((arg, args.next_if(is_value).unwrap_or_default()));
            } else if let Some(list) = list {
                named.push((list, arg));
            } else {
                positional.push(arg);
            }
        }
        Self { named, positional }
    }

    pub(crate) fn has(&self, names: &str) -> bool {
        self.named.iter().any(|(name, _)| is_among(name, names))
    }

    pub(crate) fn values(&self, names: &str) -> Vec<&'a str> {
        self.named.iter().filter(|(name, _)| is_among(name, names)).map(|(_, v)| *v).collect()
    }

    /// The paths, by name and by position.
    pub(crate) fn paths(&self) -> Vec<&'a str> {
        [self.values("-Path -LiteralPath -FilePath"), self.positional.clone()].concat()
    }

    /// What `New-Item` makes.
    pub(crate) fn new_items(&self) -> Vec<String> {
        match (self.values("-Name").first(), self.paths()) {
            (Some(name), paths) => vec![within(paths.first().unwrap_or(&"."), name)],
            (None, paths) => paths.into_iter().map(str::to_owned).collect(),
        }
    }

    /// What lies in these folders, as far as `-Filter` and `-Include` tell.
    fn children(&self, folders: &[&str]) -> Vec<String> {
        const PATHS_MAX: usize = 64;
        let mut names = self.values("-Filter -Include");
        if names.len().saturating_mul(folders.len()) > PATHS_MAX {
            names.clear();
        }
        let below = |folder: &&str| {
            let folder = folder.trim_end_matches('*').trim_end_matches(['/', '\\']);
            let folder = if folder.is_empty() { "." } else { folder };
            let depth = if self.has("-Recurse") { "/…" } else { "" };
            match &names[..] {
                [] if folder.contains('*') => vec![format!(".{depth}/{folder}")],
                [] if depth.is_empty() => vec![format!("{folder}/*")],
                [] => vec![format!("{folder}{depth}")],
                names => names.iter().map(|name| format!("{folder}{depth}/{name}")).collect(),
            }
        };
        folders.iter().flat_map(below).collect()
    }
}

pub(crate) fn effects(program: &str, args: &[String], input: &Value) -> Effects {
    let bound = Bound::new(args);
    let mut paths = bound.paths();
    let or_piped = |paths: &[&str]| -> Vec<String> {
        match paths {
            [] if input.text.is_empty() && !input.from.is_empty() => vec![UNKNOWN.to_owned()],
            [] => input.text.lines().map(str::to_owned).collect(),
            paths => paths.iter().map(|path| (*path).to_owned()).collect(),
        }
    };
    let each = |files: Vec<String>, effect| files.into_iter().map(|file| (file, effect)).collect();
    match program {
        _ if bound.has("-WhatIf") => Vec::new(),
        "Remove-Item" if bound.has("-Filter -Include") => each(bound.children(&paths), Delete),
        "Remove-Item" => {
            // These are drives of the shell's own.
            let is_file = |path: &String| {
                let drive = path.split_once(':').map_or("", |(drive, _)| drive);
                !is_among(&drive.to_ascii_lowercase(), "env variable alias function")
            };
            each(or_piped(&paths).into_iter().filter(is_file).collect(), Delete)
        }
        "Get-Content" => each(or_piped(&paths), Read),
        "Select-String" if bound.has("-Pattern") => all(paths, Read),
        "Select-String" => {
            let named = bound.values("-Path -LiteralPath");
            all(named.into_iter().chain(bound.positional.iter().skip(1).copied()), Read)
        }
        "Set-Content" | "Add-Content" | "Clear-Content" | "Out-File" | "Tee-Object" => {
            all(paths.first().copied(), Write)
        }
        "New-Item" if bound.values("-ItemType").iter().any(|kind| kind.starts_with(['d', 'D'])) => {
            Vec::new()
        }
        "New-Item" => each(bound.new_items(), Create),
        "Copy-Item" | "Move-Item" | "Compress-Archive" => {
            let named = bound.values("-Destination -DestinationPath").pop();
            let target = named.or_else(|| paths.pop());
            let (from, to) =
                if program == "Move-Item" { (MoveFrom, MoveTo) } else { (Read, Write) };
            [each(or_piped(&paths), from), all(target, to)].concat()
        }
        "Invoke-WebRequest" | "Invoke-RestMethod" => {
            [all(bound.values("-InFile"), Read), all(bound.values("-OutFile"), Write)].concat()
        }
        "[io.directory]::delete" | "[io.file]::delete" => all(paths.first().copied(), Delete),
        "[io.file]::readalltext" | "[io.file]::readallbytes" => all(paths.first().copied(), Read),
        "[io.file]::writealltext" | "[io.file]::writealllines" | "[io.file]::writeallbytes" => {
            all(args.first().map(String::as_str), Write)
        }
        ".downloadfile" => all(paths.last().copied(), Write),
        ".uploadfile" => all(paths.last().copied(), Read),
        _ => Vec::new(),
    }
}

/// What a cmdlet outputs, one item on each line, if that is predictable.
pub(crate) fn output(program: &str, args: &[String], input: &str) -> Option<String> {
    let bound = Bound::new(args);
    let paths = bound.paths();
    Some(match program {
        "Get-ChildItem" if paths.is_empty() => bound.children(&["."]).join("\n"),
        "Get-ChildItem" => bound.children(&paths).join("\n"),
        "Get-Item" | "Resolve-Path" | "Write-Output" | "[io.path]::getfullpath" => paths.join("\n"),
        "New-Item" => bound.new_items().join("\n"),
        "Join-Path" | "[io.path]::combine" => {
            [paths, bound.values("-ChildPath")].concat().join("/")
        }
        "[io.path]::gettemppath" => "$TEMP/".to_owned(),
        "Set-Content" | "Add-Content" if input.is_empty() => {
            [bound.values("-Value"), paths.into_iter().skip(1).collect()].concat().join("\n")
        }
        "Set-Content" | "Add-Content" | "Out-File" | "Tee-Object" | "ForEach-Object" => {
            input.into()
        }
        // These pass on only some of their input.
        "Where-Object" | "Select-Object" => {
            let some = input.lines().map(|item| match item.strip_suffix("/*") {
                Some(folder) => format!("{folder}/…/…"),
                None => item.to_owned(),
            });
            some.collect::<Vec<_>>().join("\n")
        }
        _ => return None,
    })
}
