//! The shape of the source: modules form layers, and no type does everything.
//!
//! At each level of a crate, sibling modules, each with all that is below it, must not need each
//! other, however long the way round. What `lib.rs` or `main.rs` itself defines counts as one more
//! sibling. Any other parent and its children are one unit and may know each other, as an editor
//! and its file formats do. `mod`, `pub use` and code that only tests compile need nothing.

mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use self::source::{Crate, Segments, Target};

const MAX_PUBLIC_METHODS: usize = 60;

/// For each module, the siblings that it needs, each with one path that shows it.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

fn name(module: &[String]) -> String {
    if module.is_empty() { "crate".into() } else { module.join("::") }
}

fn graph(source: &Crate) -> Graph {
    let mut graph = Graph::new();
    for (from, module) in &source.modules {
        for path in &module.mentions {
            let Some(Target { module: to, item }) = source.resolve(from, path) else { continue };
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let is_family = shared > 0 && shared == from.len().min(to.len());
            if *from == to || is_family || (to.is_empty() && item.is_none()) {
                continue;
            }
            let sibling = |module: &[String]| module.iter().take(shared + 1).cloned().collect();
            let used = name(&[&to[..], item.as_slice()].concat());
            let edge = graph.entry(sibling(from)).or_default().entry(sibling(&to));
            edge.or_insert_with(|| format!("{} uses {used}", name(from)));
        }
    }
    graph
}

/// The shortest way from `start` back to it, with `start` at both ends.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in graph.get(way[way.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                ways.push_back(longer);
            }
        }
    }
    None
}

/// Describes enough cycles to name every module that is on one.
fn cycles(source: &Crate) -> String {
    let graph = graph(source);
    let (mut report, mut named) = (String::new(), BTreeSet::new());
    for start in graph.keys() {
        let Some(cycle) = shortest_cycle(&graph, start).filter(|_| !named.contains(start)) else {
            continue;
        };
        let names: Vec<_> = cycle.iter().map(|it| name(it)).collect();
        writeln!(report, "{}", names.join(" -> ")).unwrap();
        for edge in cycle.windows(2) {
            writeln!(report, "  {}", graph[edge[0]][edge[1]]).unwrap();
        }
        named.extend(cycle);
    }
    report
}

/// Describes each type that has too many public methods.
fn large_types(source: &Crate) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for (at, module) in &source.modules {
        for (path, methods) in &module.impls {
            let generated = || Target { module: at.clone(), item: path.last().cloned() };
            let Target { module, item } = source.resolve(at, path).unwrap_or_else(generated);
            *counts.entry(name(&[&module[..], item.as_slice()].concat())).or_default() += methods;
        }
    }
    let large = counts.into_iter().filter(|&(_, count)| count > MAX_PUBLIC_METHODS);
    large.map(|(name, count)| format!("{name} has {count} public methods\n")).collect()
}

/// What `check` reports of each crate of the workspace.
fn in_workspace(check: fn(&Crate) -> String) -> String {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR"));
    let crates = fs::read_dir(workspace.join("crates")).unwrap().map(|it| it.unwrap().path());
    let mut folders: Vec<_> = crates.filter(|it| it.join("Cargo.toml").exists()).collect();
    folders.sort();
    let mut report = String::new();
    for folder in folders.iter().map(|it| it.as_path()).chain([workspace]) {
        let roots = ["src/lib.rs", "src/main.rs"].map(|file| folder.join(file));
        assert!(roots.iter().any(|it| it.exists()), "{folder:?} has no root module");
        for root in roots.iter().filter(|it| it.exists()) {
            let found = check(&Crate::read(root));
            if !found.is_empty() {
                let root = root.strip_prefix(workspace).unwrap().display();
                write!(report, "\n{root}:\n{found}").unwrap();
            }
        }
    }
    report
}

#[test]
fn no_modules_need_each_other() {
    let report = in_workspace(cycles);
    assert!(report.is_empty(), "move what these share into a module below them:\n{report}");
}

#[test]
fn no_type_has_too_many_public_methods() {
    let report = in_workspace(large_types);
    assert!(report.is_empty(), "the limit is {MAX_PUBLIC_METHODS}; split these:\n{report}");
}

/// A crate of the given files, of which `lib.rs` is the root.
fn made_up(files: &[(&str, &str)]) -> Crate {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    Crate::read(&folder.path().join("lib.rs"))
}

#[test]
fn a_cycle_is_named_with_a_path_for_each_edge() {
    let source = made_up(&[
        ("lib.rs", "mod a; mod b; mod r#use; mod outside;"),
        ("a.rs", "mod inner; pub struct A;"),
        ("a/inner.rs", "use crate::b::B;"),
        ("b/mod.rs", "pub struct B(crate::r#use::C);"),
        ("use.rs", "pub struct C(super::a::A);"),
        ("outside.rs", "use crate::a::A;"),
    ]);
    let expected = "a -> b -> use -> a\n  a::inner uses b::B\n  b uses use::C\n  use uses a::A\n";
    assert_eq!(cycles(&source), expected);
}

#[test]
fn every_way_to_need_a_module_counts_and_nothing_else() {
    let cases = [
        ("use crate::{a::{self, A}};", true),
        ("use super::a::*;", true),
        ("fn f() { use crate::a::A as Other; }", true),
        ("fn f() -> Vec<crate::a::A> {}", true),
        ("fn f() { println!(\"{}\", [x, crate::a::A::new()]); }", true),
        ("macro_rules! m { () => { $crate::a::A } }", true),
        ("#[arg(default_value_t = crate::a::A)] struct S;", true),
        ("use crate::Renamed;", true),
        ("use crate::Globbed;", true),
        ("crate::exported!();", true),
        ("pub use crate::a::A; fn f(_: A) {}", true),
        ("#[cfg(not(test))] use crate::a::A;", true),
        ("pub use crate::a::A;", false),
        ("use other::a::A;", false),
        ("/// [`crate::a::A`]\npub(in crate::a) fn f(a: u8) { a; }", false),
        ("#[cfg(test)] mod tests;", false),
        ("#[cfg(all(test, unix))] use crate::a::A;", false),
        ("impl B { #[cfg(test)] fn f(_: crate::a::A) {} }", false),
    ];
    for (code, is_cycle) in cases {
        let source = made_up(&[
            ("lib.rs", "mod a; mod b; pub use a::A as Renamed; pub use a::*;"),
            (
                "a.rs",
                "pub struct A(crate::b::B); pub struct Globbed; #[macro_export] macro_rules! exported {}",
            ),
            ("b.rs", &format!("pub struct B; {code}")),
        ]);
        assert_eq!(cycles(&source).starts_with("a -> b -> a\n"), is_cycle, "{code}");
    }
}

#[test]
fn siblings_count_at_every_level_and_a_parent_only_at_the_root() {
    let first =
        |code: &str| cycles(&made_up(&[("lib.rs", code)])).lines().next().map(str::to_owned);
    let family = "struct P(child::C); mod child { pub struct C(super::P); }";
    assert_eq!(first(family).unwrap(), "crate -> child -> crate");
    assert_eq!(first(&format!("mod p {{ {family} }}")), None);
    let siblings = "mod p { use self::a::A; mod a { use super::b::B; } mod b { use super::A; } }";
    assert_eq!(first(siblings).unwrap(), "p::a -> p::b -> p::a");
}

#[test]
fn public_methods_are_summed_over_files_for_each_type() {
    let report = |more: &str| {
        let half = "pub fn f() {}".repeat(MAX_PUBLIC_METHODS / 2);
        large_types(&made_up(&[
            ("lib.rs", "mod a; mod b; mod c; pub use a::T;"),
            ("a.rs", &format!("pub struct T; impl T {{ {half} }}")),
            ("b.rs", &format!("use crate::T; impl T {{ {half} {more} }}")),
            ("c.rs", &format!("pub struct T; impl T {{ {half} }}")),
        ]))
    };
    assert_eq!(report("fn g() {} pub(crate) fn h() {} #[cfg(test)] pub fn i() {}"), "");
    assert_eq!(report("pub fn g() {}"), "a::T has 61 public methods\n");
}
