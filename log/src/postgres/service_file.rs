//! Named groups of settings, in `pg_service.conf`.

use std::path::{Path, PathBuf};

use super::libpq::{Environment, is_known};

/// libpq has this folder compiled in; these are where Debian's and Fedora's look.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/postgresql-common", "/etc"];

type Entries = Vec<(String, String)>;

/// The first file that defines `service`, and what it says: the user's comes before the system's.
pub(super) fn find(
    service: &str,
    own: Option<PathBuf>,
    environment: Environment<'_>,
) -> Result<(PathBuf, Entries), String> {
    let own = environment("PGSERVICEFILE").map(PathBuf::from).or(own);
    let folders = environment("PGSYSCONFDIR")
        .map_or_else(|| SYSTEM_FOLDERS.map(Into::into).to_vec(), |folder| vec![folder]);
    let shared = folders.iter().map(|folder| Path::new(folder).join("pg_service.conf"));
    for file in own.into_iter().chain(shared.filter(|file| file.exists())) {
        let text = std::fs::read_to_string(&file).map_err(|cause| cause.to_string());
        match text.and_then(|text| section(&text, service)) {
            Ok(Some(entries)) => return Ok((file, entries)),
            Ok(None) => {}
            Err(cause) => return Err(format!("the service file {}: {cause}", file.display())),
        }
    }
    Err(format!("no service file defines the service {service}"))
}

fn section(text: &str, service: &str) -> Result<Option<Entries>, String> {
    let heading = format!("[{service}]");
    let mut lines = (1..).zip(text.lines().map(str::trim));
    if !lines.any(|(_, line)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let entry = |(number, line): (usize, &str)| match line.split_once('=') {
        Some(("service", _)) => Err(format!("line {number} names a service within a service")),
        Some((name, value)) if is_known(name) => Ok((name.to_owned(), value.to_owned())),
        // The line may hold a password.
        _ => Err(format!("line {number} is not NAME=VALUE with a name that turnseal knows")),
    };
    let lines = lines.take_while(|(_, line)| !line.starts_with('['));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    lines.map(entry).collect::<Result<_, _>>().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_section_is_read() {
        let text = "[ab]\nnonsense\n [a]\r\n# note\n\n  options=-c a=b \r\n[b]\nport=1";
        assert_eq!(section(text, "a"), Ok(Some(vec![("options".into(), "-c a=b".into())])));
        assert_eq!(section(text, "c"), Ok(None));
    }

    #[test]
    fn a_bad_line_is_refused_by_its_number() {
        for line in ["password = hunter2", "hunter2", "service=b", "ldap://hunter2/dc=x"] {
            let refusal = section(&format!("[a]\n{line}"), "a").unwrap_err();
            assert!(refusal.starts_with("line 2") && !refusal.contains("hunter2"), "{refusal}");
        }
    }
}
