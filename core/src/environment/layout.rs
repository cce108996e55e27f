//! The folders of a session's checkouts. The names agree with Mastra's, byte for byte.

use crate::path;

/// Why a layout or a path is invalid.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// The path is its root, or lies outside it.
    #[error("{path} does not lie below {root}")]
    OutsideRoot {
        /// The root.
        root: String,
        /// The path, resolved.
        path: String,
    },
    /// Two repositories would share a folder and a setup marker.
    #[error("{0} and {1} would share a folder")]
    Collision(String, String),
}

/// The checkouts of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The only checkout, or the folder that holds them all.
    pub root: String,
    /// The checkouts, in order.
    pub checkouts: Vec<Checkout>,
}

/// One repository in a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checkout {
    /// `owner/name`.
    pub slug: String,
    /// Its folder.
    pub dir: String,
    /// The path from the layout's root to its files: empty, or its folder's name and a `/`.
    pub prefix: String,
}

impl Layout {
    /// Lays out the repositories `slugs`, or only `own` if there are none. `own` lies in `workdir`.
    pub fn new(workdir: &str, own: &str, slugs: &[&str]) -> Result<Self, LayoutError> {
        let (slugs, parent) = (if slugs.is_empty() { &[own] } else { slugs }, parent_of(workdir));
        let mut checkouts: Vec<Checkout> = Vec::new();
        for slug in slugs {
            let dir = if same_slug(slug, own) {
                workdir.to_owned()
            } else {
                checkout_under(parent, slug)
            };
            // Some file systems do not tell letter case apart.
            if let Some(other) = checkouts.iter().find(|other| other.dir.eq_ignore_ascii_case(&dir))
            {
                return Err(LayoutError::Collision(other.slug.clone(), (*slug).to_owned()));
            }
            let prefix =
                if slugs.len() > 1 { format!("{}/", path::file_name(&dir)) } else { String::new() };
            checkouts.push(Checkout { slug: (*slug).to_owned(), dir, prefix });
        }
        let root = if let [only] = &checkouts[..] { only.dir.clone() } else { parent.to_owned() };
        Ok(Self { root, checkouts })
    }
}

/// Whether two slugs name one repository.
pub fn same_slug(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// `segment` with a dash for each UTF-16 unit outside `A-Z a-z 0-9 . _ -`, and no leading dot.
pub fn sanitise(segment: &str) -> String {
    let plain = |unit: u16| {
        u8::try_from(unit).ok().filter(|b| b.is_ascii_alphanumeric() || b"._".contains(b))
    };
    let name: String =
        segment.encode_utf16().map(|unit| plain(unit).map_or('-', char::from)).collect();
    Some(name.trim_start_matches('.')).filter(|name| !name.is_empty()).unwrap_or("repo").to_owned()
}

/// The name of a repository's folder.
pub fn directory_name(slug: &str) -> String {
    sanitise(slug.rsplit_once('/').map_or("", |(_, name)| name))
}

/// The folder that holds `dir`. A `..` stays as written, since it may follow a link.
pub fn parent_of(dir: &str) -> &str {
    let dir = dir.trim_end_matches('/');
    match dir.rfind(['/', '\\']) {
        Some(at) if at == 0 || (at == 2 && dir[..at].ends_with(':')) => &dir[..=at],
        Some(at) => &dir[..at],
        None => ".",
    }
}

/// A repository's folder within `parent`.
pub fn checkout_under(parent: &str, slug: &str) -> String {
    format!("{}/{}", parent.trim_end_matches('/'), directory_name(slug))
}

/// `segments` resolved against `root`, if that lies strictly below it. It does not look at links.
pub fn contained(root: &str, segments: &[&str]) -> Result<String, LayoutError> {
    let root = path::resolve("", root);
    let path = segments.iter().fold(root.clone(), |base, segment| path::resolve(&base, segment));
    match path::below(&root, &path) {
        Some(rest) if !rest.is_empty() => Ok(path),
        _ => Err(LayoutError::OutsideRoot { root, path }),
    }
}
