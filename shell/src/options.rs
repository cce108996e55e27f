//! Splits arguments into options and operands, as `getopt_long` would.

#[derive(Default)]
pub(crate) struct Options<'a> {
    /// Each option with its value; `-rf` gives two.
    flags: Vec<(String, Option<&'a str>)>,
    pub(crate) operands: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// `valued` lists the options that take a value, with spaces between.
    pub(crate) fn new(args: &'a [String], valued: &str) -> Self {
        Self::read(args, valued, false)
    }

    /// For a program whose options end at its first operand.
    pub(crate) fn leading(args: &'a [String], valued: &str) -> Self {
        Self::read(args, valued, true)
    }

    fn read(args: &'a [String], valued: &str, stops: bool) -> Self {
        let (mut options, mut args) = (Self::default(), args.iter().map(String::as_str));
        while let Some(arg) = args.next() {
            if arg == "--" {
                break;
            } else if arg.starts_with("--") || arg.len() > 2 && is_among(arg, valued) {
                let (name, value) = arg.split_once('=').map_or((arg, None), |(n, v)| (n, Some(v)));
                let value = value.or_else(|| is_among(name, valued).then(|| args.next()).flatten());
                options.flags.push((name.to_owned(), value));
            } else if let Some(letters) = arg.strip_prefix('-').filter(|rest| !rest.is_empty()) {
                for (at, letter) in letters.char_indices() {
                    let (name, rest) = (format!("-{letter}"), &letters[at + letter.len_utf8()..]);
                    if is_among(&name, valued) {
                        let value = if rest.is_empty() { args.next() } else { Some(rest) };
                        options.flags.push((name, value));
                        break;
                    }
                    options.flags.push((name, None));
                }
            } else {
                options.operands.push(arg);
                if stops {
                    break;
                }
            }
        }
        options.operands.extend(args);
        options
    }

    pub(crate) fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(name, _)| is_among(name, names))
    }

    pub(crate) fn values(&self, names: &str) -> Vec<&'a str> {
        let named = self.flags.iter().filter(|(name, _)| is_among(name, names));
        named.filter_map(|(_, value)| *value).collect()
    }

    pub(crate) fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }
}

/// Whether `name` is in a space-separated list.
pub(crate) fn is_among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|known| known == name)
}

/// The options with a value that may precede a program's subcommand.
pub(crate) fn before_subcommand(program: &str) -> &'static str {
    match program {
        "git" => "-C -c --git-dir --work-tree --namespace",
        "kubectl" | "oc" | "helm" => "-n --namespace --context --kube-context --kubeconfig",
        "docker" | "podman" | "nerdctl" => "-H --host -c --context --config -f --file --env-file",
        "docker-compose" | "podman-compose" => {
            "-f -p --file --project-name --project-directory --profile --env-file"
        }
        "aws" | "gcloud" => "--profile --region --endpoint-url --output --project",
        "gh" | "glab" => "-R --repo",
        "gsutil" => "-o -h -u",
        "npm" | "pnpm" | "yarn" | "bun" => "-C -F --prefix --dir --cwd --filter --workspace",
        "make" | "uv" | "poetry" => "-C --directory --project",
        "turnseal" => "--store",
        _ => "",
    }
}

/// Whether `arg` is a cmd switch, such as `/s`, `/a:h` or `/s/q`. Git Bash doubles the slash.
pub(crate) fn is_switch(arg: &str) -> bool {
    let is_letter = |part: &str| part.split(':').next().is_some_and(|name| name.len() == 1);
    arg.starts_with('/') && arg.trim_start_matches('/').split('/').all(is_letter)
}

pub(crate) fn has_switch(args: &[String], letter: &str) -> bool {
    let switches = args.iter().filter(|arg| is_switch(arg));
    switches.flat_map(|arg| arg.split('/')).any(|name| name.eq_ignore_ascii_case(letter))
}
