//! Here-documents that a script gives to `cat`, `tee` or `apply_patch`.
//!
//! Only plain forms are read. One whose file depends on a variable or a pattern gives no step.

use turnseal_core::path;

use super::{Request, Step, step};
use crate::codex::patch;
use crate::here_documents::{Command, Word, commands};

/// The files that `script` writes from here-documents, when it is run in `folder`.
pub fn shell_steps(script: &str, folder: &str) -> Vec<Step> {
    let (mut steps, mut folder) = (Vec::new(), Some(folder.to_owned()));
    if !script.contains("<<") {
        return steps;
    }
    for Command { words, document, is_expanded } in commands(script) {
        if let [program, rest @ ..] = &words[..]
            && matches!(&*program.text, "cd" | "pushd" | "popd")
        {
            let to = rest.first().and_then(Word::path);
            folder = to.and_then(|to| resolve(folder.as_deref(), to));
        }
        let found = document.and_then(|body| written(&words, body, folder.as_deref()));
        steps.extend(
            found.into_iter().flatten().map(|step| Step { is_inexact: is_expanded, ..step }),
        );
    }
    steps
}

fn written(command: &[Word], body: String, folder: Option<&str>) -> Option<Vec<Step>> {
    let (program, mut rest) = command.split_first()?;
    if let [others @ .., to, sink] = rest
        && to.is(">")
        && sink.text == "/dev/null"
    {
        rest = others;
    }
    let (file, appends) = match (&*program.text, rest) {
        ("cat", [to, file]) if to.is(">") || to.is(">>") => (file, to.is(">>")),
        ("tee", [file]) => (file, false),
        ("tee", [flag, file]) if flag.text == "-a" => (file, true),
        (program, []) if patch::is_program(program) => {
            return Some(patch::asked(&body, folder?).iter().map(|c| step(c, None)).collect());
        }
        _ => return None,
    };
    let path = resolve(folder, file.path()?).filter(|path| !path.starts_with("/dev/"))?;
    let request = if appends { Request::Append(body) } else { Request::Write(body) };
    Some(vec![Step { path, request, ..Step::default() }])
}

fn resolve(folder: Option<&str>, file: &str) -> Option<String> {
    Some(path::resolve(folder.or(path::is_absolute(file).then_some(""))?, file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes(script: &str) -> Vec<(String, Request)> {
        shell_steps(script, "/app").into_iter().map(|step| (step.path, step.request)).collect()
    }

    #[test]
    fn the_usual_forms_are_read() {
        let script = "cd src && cat >'a b' <<'EOF'\n$x\nEOF\ncat <<-E >> ../c\n\ty\n\tE\n\
            tee /d <<E >/dev/null\nE";
        let expected = [
            ("/app/src/a b".into(), Request::Write("$x\n".into())),
            ("/app/c".into(), Request::Append("y\n".into())),
            ("/d".into(), Request::Write(String::new())),
        ];
        assert_eq!(writes(script), expected);
        assert!(shell_steps("cat > a <<E\n$x\nE", "")[0].is_inexact);
    }

    #[test]
    fn text_that_only_looks_like_a_write_is_none() {
        for script in [
            "python <<E\ncat > a <<F\nx\nF\nE",
            "echo 'one\ncat > a <<F\nx\nF\n'",
            "echo 'cat > a <<F'\nx\nF",
            "cat > $OUT <<F\nx\nF",
            "cd $DIR; cat > a <<F\nx\nF",
            "cat <<F | sort > a\nx\nF",
        ] {
            assert_eq!(writes(script), [], "{script}");
        }
    }
}
