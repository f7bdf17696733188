//! Finds the modules, paths and lint attributes in the tokens of a crate.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The names that follow `crate`.
pub type ModulePath = Vec<String>;

#[derive(Default)]
pub struct Facts {
    /// Each module comes directly before those inside it.
    pub modules: Vec<ModulePath>,
    pub references: Vec<Reference>,
    pub imports: Vec<Import>,
    pub allowances: Vec<Allowance>,
    pub denies_unsafe: bool,
}

/// A path in `module` that starts with `crate`, `super` or `self`.
pub struct Reference {
    pub module: ModulePath,
    pub target: ModulePath,
    /// The file and the line.
    pub place: String,
}

/// A name that a `use` at the top level of `module` brings into it.
pub struct Import {
    pub module: ModulePath,
    pub name: String,
    /// `None` if the path starts with `::`.
    pub target: Option<ModulePath>,
}

/// An attribute that lowers the level of `unsafe_code`.
pub struct Allowance {
    /// The name of the module that it is on, if it is on one.
    pub module: Option<String>,
    pub place: String,
}

pub fn whole_crate(read: &dyn Fn(&str) -> Option<String>) -> Facts {
    let mut scanner = Scanner { read, facts: Facts::default() };
    scanner.file(&[], &["lib.rs".to_owned()]);
    scanner.facts
}

struct Scanner<'r> {
    read: &'r dyn Fn(&str) -> Option<String>,
    facts: Facts,
}

/// Where some tokens are.
#[derive(Clone, Copy)]
struct Scope<'s> {
    file: &'s str,
    module: &'s [String],
    /// Whether they are items of the module, rather than inside one.
    is_top_level: bool,
}

impl Scope<'_> {
    fn place(self, token: &TokenTree) -> String {
        format!("{}:{}", self.file, token.span().start().line)
    }
}

impl Scanner<'_> {
    /// Scans the first of these files that exists.
    fn file(&mut self, module: &[String], names: &[String]) {
        let found = names.iter().find_map(|name| Some((name, (self.read)(name)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("cannot read {}", names.join(" or ")));
        let stream = text.parse().unwrap_or_else(|error| panic!("{file}: {error}"));
        self.tokens(stream, Scope { file, module, is_top_level: true });
    }

    fn tokens(&mut self, stream: TokenStream, scope: Scope) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut rest = &tokens[..];
        while !rest.is_empty() {
            rest = self.next_construct(rest, scope);
        }
    }

    /// Scans what the tokens start with, and returns the tokens after that.
    fn next_construct<'t>(&mut self, tokens: &'t [TokenTree], scope: Scope) -> &'t [TokenTree] {
        if let Some((attribute, is_inner, rest)) = split_attribute(tokens) {
            self.attribute(attribute, is_inner, rest, scope);
            return rest;
        }
        match tokens {
            [word, TokenTree::Group(group), rest @ ..]
                if is(word, "pub") && group.delimiter() == Delimiter::Parenthesis =>
            {
                // `pub(crate)` is no reference, but `pub (crate::A, B)` is the type of a field.
                let inside: Vec<_> = group.stream().into_iter().collect();
                if inside.len() == 1 || inside.first().is_some_and(|first| is(first, "in")) {
                    rest
                } else {
                    &tokens[1..]
                }
            }
            [word, TokenTree::Ident(name), body, rest @ ..] if is(word, "mod") => {
                self.module(name.to_string(), body, scope);
                rest
            }
            [word, tree @ ..] if is(word, "use") && scope.is_top_level => {
                self.imports(tree, scope);
                tree
            }
            [word, after, ..] if starts_path(word, after) => {
                let mut leaves = Vec::new();
                let rest = expand_path(tokens, scope.module.to_vec(), &mut leaves);
                for Leaf { path, .. } in leaves {
                    let (module, place) = (scope.module.to_vec(), scope.place(word));
                    self.facts.references.push(Reference { module, target: path, place });
                }
                rest
            }
            [TokenTree::Group(group), rest @ ..] => {
                self.tokens(group.stream(), Scope { is_top_level: false, ..scope });
                rest
            }
            _ => &tokens[1..],
        }
    }

    fn module(&mut self, name: String, body: &TokenTree, scope: Scope) {
        let module = [scope.module, &[name]].concat();
        self.facts.modules.push(module.clone());
        match body {
            TokenTree::Group(body) => {
                self.tokens(body.stream(), Scope { module: &module, is_top_level: true, ..scope })
            }
            _ => self.file(&module, &[".rs", "/mod.rs"].map(|ending| module.join("/") + ending)),
        }
    }

    fn imports(&mut self, tree: &[TokenTree], scope: Scope) {
        let (absolute, mut leaves) = (after_colons(tree), Vec::new());
        expand_path(absolute.unwrap_or(tree), scope.module.to_vec(), &mut leaves);
        for Leaf { path, alias } in leaves {
            let name = alias.or_else(|| path.last().cloned()).unwrap_or_default();
            let target = absolute.is_none().then_some(path);
            self.facts.imports.push(Import { module: scope.module.to_vec(), name, target });
        }
    }

    /// `item` is what follows the attribute.
    fn attribute(&mut self, attribute: &TokenTree, is_inner: bool, item: &[TokenTree], scope: Scope) {
        let TokenTree::Group(group) = attribute else { return };
        self.tokens(group.stream(), Scope { is_top_level: false, ..scope });
        let words = words_in(attribute);
        if !words.iter().any(|word| word == "unsafe_code") {
            return;
        }
        let is_on_own_module = is_inner && scope.is_top_level;
        if matches!(words[0].as_str(), "deny" | "forbid") {
            self.facts.denies_unsafe |= is_on_own_module && scope.module.is_empty();
            return;
        }
        let module = match is_inner {
            true => scope.module.last().filter(|_| is_on_own_module).cloned(),
            false => declared_module(item),
        };
        self.facts.allowances.push(Allowance { module, place: scope.place(attribute) });
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn starts_path(word: &TokenTree, after: &TokenTree) -> bool {
    let names_module = is(word, "crate") || is(word, "super");
    (names_module && is(after, "as")) || ((names_module || is(word, "self")) && is_path_colon(after))
}

/// Whether it is the first colon of `::`, and not that of `self: Arc<Self>`.
fn is_path_colon(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(mark) if mark.as_char() == ':' && mark.spacing() == proc_macro2::Spacing::Joint)
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [first, second, rest @ ..] if is_path_colon(first) && is(second, ":") => Some(rest),
        _ => None,
    }
}

/// The brackets of a leading attribute, whether it is an inner one, and the tokens after it.
fn split_attribute(tokens: &[TokenTree]) -> Option<(&TokenTree, bool, &[TokenTree])> {
    match tokens {
        [hash, bang, brackets @ TokenTree::Group(_), rest @ ..] if is(hash, "#") && is(bang, "!") => {
            Some((brackets, true, rest))
        }
        [hash, brackets @ TokenTree::Group(_), rest @ ..] if is(hash, "#") => Some((brackets, false, rest)),
        _ => None,
    }
}

fn words_in(token: &TokenTree) -> Vec<String> {
    match token {
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Group(group) => group.stream().into_iter().flat_map(|inner| words_in(&inner)).collect(),
        _ => Vec::new(),
    }
}

/// The name of the module that an item declares, after any attributes and visibility.
fn declared_module(item: &[TokenTree]) -> Option<String> {
    match item {
        _ if let Some((_, _, rest)) = split_attribute(item) => declared_module(rest),
        [word, TokenTree::Group(_), rest @ ..] | [word, rest @ ..] if is(word, "pub") => declared_module(rest),
        [word, name, ..] if is(word, "mod") => Some(name.to_string()),
        _ => None,
    }
}

/// One of the paths that `a::{b, c as d}` stands for.
struct Leaf {
    path: ModulePath,
    alias: Option<String>,
}

/// Follows the path that the tokens start with from `path`, and returns the tokens after it.
fn expand_path<'t>(tokens: &'t [TokenTree], mut path: ModulePath, leaves: &mut Vec<Leaf>) -> &'t [TokenTree] {
    let rest = match tokens {
        [TokenTree::Group(list), rest @ ..] if list.delimiter() == Delimiter::Brace => {
            let list: Vec<_> = list.stream().into_iter().collect();
            for entry in list.split(|token| is(token, ",")).filter(|entry| !entry.is_empty()) {
                expand_path(entry, path.clone(), leaves);
            }
            return rest;
        }
        [TokenTree::Ident(segment), rest @ ..] => {
            match segment.to_string().as_str() {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                name => path.push(name.to_owned()),
            }
            if let Some(further) = after_colons(rest) {
                return expand_path(further, path, leaves);
            }
            rest
        }
        [star, rest @ ..] if is(star, "*") => {
            path.push("*".to_owned());
            rest
        }
        _ => tokens,
    };
    let alias = match rest {
        [word, alias, ..] if is(word, "as") => Some(alias.to_string()),
        _ => None,
    };
    leaves.push(Leaf { path, alias });
    rest
}
