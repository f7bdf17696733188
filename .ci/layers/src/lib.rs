//! Checks the structure of a crate from one of its tests.
//!
//! ```no_run
//! let source = qd_layers::Crate::read(env!("CARGO_MANIFEST_DIR"));
//! source.assert_layers("crate", "support < analysis < cpu | gpu < pipeline");
//! source.assert_layers("crate::gpu", "grid < outline");
//! source.assert_unsafe_only_in_sys();
//! ```
//!
//! A module may name only those of lower layers. Modules that `|` separates are in one layer, and may not name each
//! other. The file that declares the modules is above them all, so none may name an item that this file defines. A name
//! that the file only imports or re-exports counts as the module that it comes from.
//!
//! The check reads the paths that start with `crate`, `super` or `self`, in tokens rather than in a syntax tree, so that
//! it also sees those in macros. It cannot see a dependency that has no path, such as a call of a method that another
//! module adds to a type.

#![deny(unsafe_code)]

mod scan;

use std::collections::BTreeMap;
use std::path::Path;

use scan::{Facts, ModulePath, Reference};

/// What the source of one crate declares and names.
pub struct Crate(Facts);

impl Crate {
    /// Reads `src/lib.rs` in this folder, and every module that it leads to.
    pub fn read(manifest_folder: impl AsRef<Path>) -> Self {
        let folder = manifest_folder.as_ref().join("src");
        Self::from_files(|name| std::fs::read_to_string(folder.join(name)).ok())
    }

    /// As [`Self::read`], with a function that gives the text of a file such as `gpu/mod.rs`, if there is one.
    pub fn from_files(read: impl Fn(&str) -> Option<String>) -> Self {
        Self(scan::whole_crate(&read))
    }

    #[track_caller]
    pub fn assert_layers(&self, parent: &str, layers: &str) {
        assert_none(self.layer_violations(parent, layers));
    }

    #[track_caller]
    pub fn assert_unsafe_only_in_sys(&self) {
        assert_none(self.unsafe_violations());
    }

    /// What breaks the order of `layers`, which must list every child of `parent` but `tests`, lowest first.
    pub fn layer_violations(&self, parent: &str, layers: &str) -> Vec<String> {
        let parent: ModulePath = parent.split("::").skip(1).map(str::to_owned).collect();
        let heights = heights(layers);
        let children = self.0.modules.iter().filter_map(|module| child_towards(&parent, module));
        let mut children: Vec<_> = children.filter(|&child| child != "tests").collect();
        children.dedup();

        let mut violations = Vec::new();
        for child in children.iter().filter(|child| !heights.contains_key(*child)) {
            violations.push(format!("`{child}` is in no layer"));
        }
        for listed in heights.keys().filter(|listed| !children.contains(listed)) {
            violations.push(format!("there is no module `{listed}`"));
        }
        for reference in &self.0.references {
            let Some(user) = child_towards(&parent, &reference.module) else { continue };
            let (Some(own_height), Some(used)) = (heights.get(user), self.origin(&parent, reference)) else { continue };
            let problem = match heights.get(used) {
                _ if used == user => continue,
                Some(height) if height < own_height => continue,
                Some(_) => "which is not in a lower layer",
                None if children.contains(&used) => continue,
                None => "which is its parent's own",
            };
            violations.push(format!("{}: `{user}` uses `{used}`, {problem}", reference.place));
        }
        violations.dedup();
        violations
    }

    /// The child or the item of `parent` that a reference leads to. `None` if it leads outside `parent`.
    fn origin<'s>(&'s self, parent: &[String], reference: &'s Reference) -> Option<&'s str> {
        // A path to the parent itself, as in `use crate as root`, gives access to all that a glob does.
        let name = reference.target.strip_prefix(parent)?.first().map_or("*", String::as_str);
        match self.0.imports.iter().find(|import| import.module == parent && import.name == name) {
            Some(import) if name != "*" => {
                let source = child_towards(parent, import.target.as_ref()?)?;
                let is_child = |module: &ModulePath| child_towards(parent, module) == Some(source);
                // A relative path that starts with no child names another crate.
                self.0.modules.iter().any(is_child).then_some(source)
            }
            _ => Some(name),
        }
    }

    /// The root must deny `unsafe_code`, and only a module named `sys` may allow it again.
    pub fn unsafe_violations(&self) -> Vec<String> {
        let mut violations = Vec::new();
        if !self.0.denies_unsafe {
            violations.push("lib.rs: `#![deny(unsafe_code)]` is missing".to_owned());
        }
        for allowance in self.0.allowances.iter().filter(|allowance| allowance.module.as_deref() != Some("sys")) {
            violations.push(format!("{}: only a module named `sys` may allow unsafe code", allowance.place));
        }
        violations
    }
}

/// The position of each module's layer in a list such as `a < b | c < d`.
fn heights(layers: &str) -> BTreeMap<&str, usize> {
    let mut heights = BTreeMap::new();
    for (height, layer) in layers.split('<').enumerate() {
        heights.extend(layer.split('|').map(|module| (module.trim(), height)));
    }
    heights
}

/// The child of `parent` that `path` is, or is inside of.
fn child_towards<'p>(parent: &[String], path: &'p [String]) -> Option<&'p str> {
    path.strip_prefix(parent)?.first().map(String::as_str)
}

#[track_caller]
fn assert_none(violations: Vec<String>) {
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}
