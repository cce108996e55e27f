//! The walls between modules, checked on the source of every crate.
//! `docs/internals/architecture.md` explains them.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, ItemImpl, ItemMod, ItemUse, Type, UseTree, Visibility};

/// A module of the engine may use only those before it.
const ORDER: [&str; 13] = [
    "refusal",
    "error",
    "new_file",
    "parallel",
    "journal",
    "read",
    "integrity",
    "reports",
    "ingest",
    "host",
    "team",
    "recorder",
    "testkit",
];
const CRATES: [&str; 10] = [
    "core",
    "platform",
    "log",
    "formats",
    "projections",
    "secrets",
    "shell",
    "engine",
    "server",
    "cli",
];
const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
/// The one module of the rooms that may name an agent.
const RUNNERS: [&str; 2] = ["host", "runner"];

/// A path, such as that of a module within its crate.
type Names = Vec<String>;

/// What one file declares and uses, outside its tests.
#[derive(Default)]
struct Module {
    uses: Vec<Names>,
    /// The paths of all `use` items, by which a name leads on to its definition.
    imports: Vec<Names>,
    /// The types that it gives methods of their own.
    extends: Vec<String>,
    /// Its identifiers and strings, in lower case.
    words: Vec<String>,
}

fn is_test(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn paths_in(tree: &UseTree, start: &[String]) -> Vec<Names> {
    let with = |name: &syn::Ident| [start, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => paths_in(&path.tree, &with(&path.ident)),
        UseTree::Name(name) => vec![with(&name.ident)],
        UseTree::Rename(rename) => vec![with(&rename.ident)],
        UseTree::Glob(_) => vec![start.to_vec()],
        UseTree::Group(group) => group.items.iter().flat_map(|one| paths_in(one, start)).collect(),
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if !is_test(&module.attrs) {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        let paths = paths_in(&item.tree, &[]);
        if matches!(item.vis, Visibility::Inherited) && !is_test(&item.attrs) {
            self.uses.extend(paths.clone());
        }
        self.imports.extend(paths);
    }

    fn visit_item_impl(&mut self, item: &ItemImpl) {
        if let (None, Type::Path(own)) = (&item.trait_, &*item.self_ty) {
            self.extends.extend(own.path.segments.last().map(|last| last.ident.to_string()));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string()));
        self.uses.extend((names.len() > 1).then_some(names));
        visit::visit_path(self, path);
    }

    fn visit_ident(&mut self, name: &syn::Ident) {
        self.words.push(name.to_string().to_lowercase());
    }

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        self.words.push(text.value().to_lowercase());
    }

    /// Docs may name and link to anything.
    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_visibility(&mut self, _: &Visibility) {}
}

struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn read(folder: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join("src");
        let files =
            walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
        Self::parse(files.filter(|file| file.extension() == Some("rs".as_ref())).map(|file| {
            let name = file.strip_prefix(&source).unwrap().with_extension("");
            (name.display().to_string(), std::fs::read_to_string(&file).unwrap())
        }))
    }

    fn parse(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let mut modules = BTreeMap::new();
        for (file, text) in files {
            let mut names = Names::from_iter(file.as_ref().split(['/', '\\']).map(str::to_owned));
            names.pop_if(|last| ["mod", "lib", "main"].contains(&last.as_str()));
            if !names.iter().any(|name| name == "tests") {
                let module: &mut Module = modules.entry(names).or_default();
                module.visit_file(&syn::parse_file(text.as_ref()).unwrap());
            }
        }
        Self(modules)
    }

    /// The module that defines what `path` names in the module `from`, if that is in this crate.
    fn definer(&self, from: &Names, path: &[String]) -> Option<Names> {
        let mut at = from.clone();
        for (place, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if place == 0 => return None,
                _ => {
                    let import =
                        self.0[&at].imports.iter().find(|known| known.last() == Some(name));
                    return import.map_or(Some(at.clone()), |import| self.definer(&at, import));
                }
            }
        }
        Some(at)
    }

    /// Each pair of sibling modules of which the first, or a module within it, uses the second.
    fn dependencies(&self) -> BTreeSet<(Names, Names)> {
        let mut pairs = BTreeSet::new();
        for (user, module) in &self.0 {
            for used in module.uses.iter().filter_map(|path| self.definer(user, path)) {
                let parting = user.iter().zip(&used).position(|(one, other)| one != other);
                pairs.extend(parting.map(|at| (user[..=at].to_vec(), used[..=at].to_vec())));
            }
        }
        pairs
    }

    /// The dependencies that lie on a cycle, or between two.
    fn cycles(&self) -> Vec<String> {
        let mut pairs = self.dependencies();
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().cloned().unzip();
            let before = pairs.len();
            pairs.retain(|(from, to)| used.contains(from) && users.contains(to));
            if pairs.len() == before {
                return pairs.iter().map(describe).collect();
            }
        }
    }
}

fn describe((user, used): &(Names, Names)) -> String {
    format!("{} uses {}", user.join("::"), used.join("::"))
}

#[test]
fn each_room_uses_only_those_before_it() {
    let rank = |module: &Names| ORDER.iter().position(|room| *room == module[0]).unwrap();
    let mut pairs = Crate::read("engine").dependencies();
    assert!(pairs.contains(&(vec!["read".into()], vec!["journal".into()])));
    pairs.retain(|(user, used)| rank(user) < rank(used));
    assert_eq!(Vec::from_iter(pairs.iter().map(describe)), [""; 0]);
}

/// A method would let an earlier room call a later one without naming it.
#[test]
fn no_room_adds_methods_to_a_type_of_another() {
    let engine = Crate::read("engine");
    for (names, module) in &engine.0 {
        let is_extended =
            |path: &&Names| path.last().is_some_and(|name| module.extends.contains(name));
        for path in module.imports.iter().filter(is_extended) {
            let owner = engine.definer(names, path).unwrap();
            assert_eq!(owner[0], names[0], "{} extends {}", names.join("::"), path.join("::"));
        }
    }
}

#[test]
fn the_rooms_name_no_agent() {
    for (names, module) in Crate::read("engine").0 {
        let is_agent = |word: &&String| AGENTS.iter().any(|agent| word.contains(agent));
        let named = Vec::from_iter(module.words.iter().chain(&names).filter(is_agent));
        let is_exempt = names.is_empty() || names.iter().take(2).eq(RUNNERS);
        assert!(is_exempt || named.is_empty(), "{} names {named:?}", names.join("::"));
    }
}

#[test]
fn no_module_is_in_a_cycle() {
    for folder in CRATES {
        assert_eq!(Crate::read(folder).cycles(), [""; 0], "in {folder}");
    }
}

#[test]
fn a_cycle_is_found_through_children_and_exports() {
    let files = [
        ("lib", "pub use b::B;"),
        ("a/mod", "mod inner;"),
        ("a/inner", "use crate::B;"),
        ("b", "pub struct B; fn f() { super::a::inner::g(); crate::c::h() }"),
        ("c", "#[cfg(test)] mod tests { use crate::a; }"),
    ];
    assert_eq!(Crate::parse(files).cycles(), ["a uses b", "b uses a"]);
}
