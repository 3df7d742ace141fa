//! A crate's source, read into its modules and the paths that each of them mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, ImplItem, Item, Meta, Token, UseTree, Visibility};

/// The segments of a path. A module's own starts below the crate's root, which is the empty one.
pub(super) type Segments = Vec<String>;

/// Ends the search through imports that name each other, as `use open::open` seems to.
const MAX_IMPORT_DEPTH: usize = 16;

/// Every module of a crate, apart from those that only tests compile.
#[derive(Default)]
pub(super) struct Crate {
    pub(super) modules: BTreeMap<Segments, Module>,
    /// The module of each `#[macro_export]`, which is named as if it were at the root.
    macros: BTreeMap<String, Segments>,
}

#[derive(Default)]
pub(super) struct Module {
    /// The paths that its own items need, as they are written.
    pub(super) mentions: BTreeSet<Segments>,
    /// The type of each inherent `impl`, and how many `pub fn` that has.
    pub(super) impls: Vec<(Segments, usize)>,
    defined: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
}

/// Where a path leads.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Target {
    pub(super) module: Segments,
    /// The item in it, unless the path names the module itself.
    pub(super) item: Option<String>,
}

impl Crate {
    /// Reads the crate whose `lib.rs` or `main.rs` is `root`.
    pub(super) fn read(root: &Path) -> Self {
        let mut it = Self::default();
        it.add(&[], &parse(root), root.parent().unwrap());
        it
    }

    /// Follows a path that is written in the module `from`, unless it leaves the crate.
    pub(super) fn resolve(&self, from: &[String], path: &[String]) -> Option<Target> {
        self.follow(from.to_vec(), path, MAX_IMPORT_DEPTH)
    }

    fn follow(&self, mut at: Segments, path: &[String], depth: usize) -> Option<Target> {
        let depth = depth.checked_sub(1)?;
        for (position, name) in path.iter().enumerate() {
            let (module, rest) = (self.modules.get(&at)?, &path[position + 1..]);
            let child = [&at[..], &path[position..=position]].concat();
            // A lone word is a variable or an item, even where a module has the same name.
            let is_child = path.len() > 1 && self.modules.contains_key(&child);
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if is_child => at = child,
                _ if at.is_empty() && self.macros.contains_key(name) => {
                    return Some(Target {
                        module: self.macros[name].clone(),
                        item: Some(name.clone()),
                    });
                }
                _ if module.defined.contains(name) => {
                    return Some(Target { module: at, item: Some(name.clone()) });
                }
                _ => {
                    if let Some(import) = module.imports.get(name) {
                        return self.follow(at, &[import, rest].concat(), depth);
                    }
                    let globbed = module.globs.iter().find_map(|glob| {
                        let source =
                            self.follow(at.clone(), glob, depth).filter(|it| it.item.is_none())?;
                        self.follow(source.module, &path[position..], depth)
                    });
                    // What a module has but does not visibly define, a macro has defined there.
                    let generated = Target { module: at, item: Some(name.clone()) };
                    return globbed.or((position > 0).then_some(generated));
                }
            }
        }
        Some(Target { module: at, item: None })
    }

    fn add(&mut self, path: &[String], items: &[Item], folder: &Path) {
        let mut module = Module::default();
        for item in items {
            let (attributes, name) = header(item);
            if is_test_only(attributes) {
                continue;
            }
            module.defined.extend(name.map(word));
            if attributes.iter().any(|it| it.path().is_ident("macro_export")) {
                self.macros.extend(name.map(|name| (word(name), path.to_vec())));
            }
            match item {
                Item::Mod(child) => {
                    let name = word(&child.ident);
                    let (file, folder) = (folder.join(format!("{name}.rs")), folder.join(&name));
                    let items = match &child.content {
                        Some((_, items)) => items,
                        None if file.exists() => &parse(&file),
                        None => &parse(&folder.join("mod.rs")),
                    };
                    self.add(&[path, &[name]].concat(), items, &folder);
                }
                Item::Use(import) => {
                    for (name, path) in leaves(&import.tree, &[]) {
                        if matches!(import.vis, Visibility::Inherited) {
                            module.mentions.insert(path.clone());
                        }
                        match name {
                            Some(name) => _ = module.imports.insert(name, path),
                            None => module.globs.push([path, vec!["self".into()]].concat()),
                        }
                    }
                }
                _ => module.visit_item(item),
            }
        }
        self.modules.insert(path.to_vec(), module);
    }
}

impl Module {
    /// Finds the paths in tokens that have no known grammar, such as a macro's.
    fn scan(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(it)
                    if it.as_char() == ':' && (colons == 1 || it.spacing() == Spacing::Joint) =>
                {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(word(&name)),
                other => {
                    self.mentions.insert(std::mem::take(&mut path));
                    match other {
                        TokenTree::Ident(name) => path.push(word(&name)),
                        TokenTree::Group(group) => self.scan(group.stream()),
                        _ => {}
                    }
                }
            }
            colons = 0;
        }
        self.mentions.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        if !is_test_only(header(item).0) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        self.mentions.extend(leaves(&import.tree, &[]).into_iter().map(|(_, path)| path));
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        if let (None, syn::Type::Path(owner)) = (&block.trait_, &*block.self_ty) {
            let public = block.items.iter().filter(|item| {
                matches!(item, ImplItem::Fn(it) if matches!(it.vis, Visibility::Public(_)) && !is_test_only(&it.attrs))
            });
            self.impls.push((segments(&owner.path), public.count()));
        }
        visit::visit_item_impl(self, block);
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test_only(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.mentions.insert(segments(path));
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.scan(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.scan(attribute.tokens.clone());
    }

    /// `pub(super)` names a module without needing it.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}")).items
}

/// An item's attributes, and the name that it defines.
fn header(item: &Item) -> (&[Attribute], Option<&Ident>) {
    match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        Item::Mod(it) => (&it.attrs, None),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Use(it) => (&it.attrs, None),
        _ => (&[], None),
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    fn needs_test(condition: &Meta) -> bool {
        match condition {
            Meta::List(list) if list.path.is_ident("cfg") || list.path.is_ident("all") => list
                .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
                .is_ok_and(|parts| parts.iter().any(needs_test)),
            other => other.path().is_ident("test"),
        }
    }
    attributes.iter().any(|it| needs_test(&it.meta))
}

/// Each path of a `use`, with the name that it is given unless it is a glob.
fn leaves(tree: &UseTree, prefix: &[String]) -> Vec<(Option<String>, Segments)> {
    let longer = |name| [prefix, &[word(name)]].concat();
    match tree {
        UseTree::Path(it) => leaves(&it.tree, &longer(&it.ident)),
        UseTree::Name(it) if it.ident == "self" => {
            vec![(prefix.last().cloned(), longer(&it.ident))]
        }
        UseTree::Name(it) => vec![(Some(word(&it.ident)), longer(&it.ident))],
        UseTree::Rename(it) => vec![(Some(word(&it.rename)), longer(&it.ident))],
        UseTree::Glob(_) => vec![(None, prefix.to_vec())],
        UseTree::Group(it) => it.items.iter().flat_map(|tree| leaves(tree, prefix)).collect(),
    }
}

fn segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|it| word(&it.ident)).collect()
}

fn word(name: &Ident) -> String {
    name.unraw().to_string()
}
