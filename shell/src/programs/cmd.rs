//! What cmd's built-in commands do to files.

use crate::Effect::{Delete, MoveFrom, MoveTo, Read, Write};
use crate::options::{has_switch, is_switch};
use crate::script::{Effects, all};

/// Returns `None` for any other program.
pub(crate) fn effects(program: &str, args: &[String]) -> Option<Effects> {
    let mut files = args.iter().map(String::as_str).filter(|arg| !is_switch(arg));
    Some(match program {
        "del" | "erase" if has_switch(args, "s") => {
            let anywhere = |file: &str| match file.rsplit_once(['/', '\\']).unwrap_or((".", file)) {
                (folder, "*" | "*.*") => format!("{folder}/…"),
                (folder, name) if name.contains('*') => format!("{folder}/…/{name}"),
                _ => file.to_owned(),
            };
            files.map(|file| (anywhere(file), Delete)).collect()
        }
        "del" | "erase" | "rd" => all(files, Delete),
        "rmdir" if has_switch(args, "s") => all(files, Delete),
        "copy" | "xcopy" | "robocopy" => {
            [all(files.next(), Read), all(files.next(), Write)].concat()
        }
        "move" => [all(files.next(), MoveFrom), all(files.next(), MoveTo)].concat(),
        _ => return None,
    })
}
