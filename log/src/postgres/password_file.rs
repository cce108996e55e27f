//! Passwords in `~/.pgpass`, as lines of `host:port:database:user:password`.

use std::io;
use std::path::{Path, PathBuf};

use super::settings::Settings;

#[derive(Default)]
pub(super) struct PasswordFile(Vec<u8>);

impl PasswordFile {
    /// The error says why the file is ignored, which matters only if the server wants a password.
    pub(super) fn read(settings: &Settings) -> Result<Self, String> {
        let named = settings.get("passfile").map(PathBuf::from);
        let Some(file) = named.or_else(|| settings.own_file(".pgpass", "pgpass.conf")) else {
            return Ok(Self::default());
        };
        read_private(&file)
            .map(Self)
            .map_err(|cause| format!("the password file {} was not used: {cause}", file.display()))
    }

    /// From the first line that matches the host, port, database and user.
    pub(super) fn find(&self, wanted: [&str; 4]) -> Option<Vec<u8>> {
        let lines = self.0.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"#"));
        let mut passwords = lines.filter_map(|line| {
            let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
            for wanted in wanted {
                rest = rest.strip_prefix(b"*:").or_else(|| {
                    let (text, rest) = field(rest);
                    rest.filter(|_| text == wanted.as_bytes())
                })?;
            }
            Some(field(rest).0)
        });
        passwords.next().filter(|password| !password.is_empty())
    }
}

fn read_private(file: &Path) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if turnseal_platform::others_access(&metadata) != 0 {
        return Err(io::Error::other("others have access to it; chmod 600 it"));
    }
    std::fs::read(file)
}

/// The first field without its escapes, and what follows its colon if it has one.
fn field(mut line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut text = Vec::new();
    loop {
        match line {
            [] => return (text, None),
            [b':', rest @ ..] => return (text, Some(rest)),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                text.push(*byte);
                line = rest;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        for (text, password) in [
            ("\\:\\:1:5432:d:u:a\\:b\\\\c:ignored", Some("a:b\\c")),
            ("*:1:d:u:no\n*:*:e:u:no\n*:*:*:u:yes \r\n*:*:*:*:late", Some("yes ")),
            ("*:*:*:*:ends\\", Some("ends\\")),
            ("#*:*:*:*:no\n\\*:*:*:*:no\n*:54*:*:*:no\n*:*:*:u\n*:*:*:*", None),
            ("*:*:*:u:\n*:*:*:*:late", None),
        ] {
            let found = PasswordFile(text.into()).find(["::1", "5432", "d", "u"]);
            assert_eq!(found.as_deref(), password.map(str::as_bytes), "{text}");
        }
    }
}
