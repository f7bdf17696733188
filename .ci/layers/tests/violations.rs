//! The check, on small crates that break its rules.

use qd_layers::Crate;

const ROOT: &str = "#![deny(unsafe_code)]
    mod high; mod left; mod low; mod right;
    pub use high::{Top, inner::Deep as Renamed};
    pub use low::Bottom;
    use std::sync::Arc;
    pub struct Own;";
const LAYERS: &str = "low < left | right < high";

/// A crate whose files are empty but for the root and `left`.
fn with_left(root: &str, left: &str) -> Crate {
    Crate::from_files(|name| match name {
        "lib.rs" => Some(root.to_owned()),
        "left/mod.rs" => Some(left.to_owned()),
        "left/nested.rs" => Some("use super::super::right::Thing;".to_owned()),
        "left.rs" => None,
        _ => Some(String::new()),
    })
}

fn violations(left: &str) -> Vec<String> {
    with_left(ROOT, left).layer_violations("crate", LAYERS)
}

#[test]
fn paths_that_lead_down_or_nowhere_are_accepted() {
    let left = r#"
        use crate::{low::{self, Thing}, Bottom, Arc};
        /// Used by [`crate::high`].
        pub(crate) fn f(self: Arc<Self>) { let _ = ("crate::high", crate::left::g::<u8>()); }
        pub(in crate::high) struct S;
        mod tests { use super::*; }"#;
    assert_eq!(violations(left), [""; 0]);
}

#[test]
fn every_spelling_of_a_path_that_leads_up_is_caught() {
    for left in [
        "use crate::high::Top;",
        "use super::high;",
        "use crate::{low::Thing, high::{inner, Top}};",
        "use crate::Top;",
        "use crate::Renamed;",
        "fn f() { println!(\"{}\", crate::high::NAME); }",
        "fn f() { crate::low::g::<crate::high::Top>(); }",
        "macro_rules! m { () => { $crate::high::f() } }",
        "mod inline { use super::super::high; }",
        "struct S(pub (crate::Top, u8));",
    ] {
        assert_eq!(violations(left), ["left/mod.rs:1: `left` uses `high`, which is not in a lower layer"], "{left}");
    }
}

#[test]
fn modules_of_one_layer_may_not_use_each_other() {
    assert_eq!(violations("mod nested;"), ["left/nested.rs:1: `left` uses `right`, which is not in a lower layer"]);
}

#[test]
fn the_parent_is_above_its_modules() {
    assert_eq!(violations("\nuse crate::Own;"), ["left/mod.rs:2: `left` uses `Own`, which is its parent's own"]);
    for left in ["use crate::*;", "use crate as root;", "use super::{self as root};"] {
        assert_eq!(violations(left), ["left/mod.rs:1: `left` uses `*`, which is its parent's own"], "{left}");
    }
}

#[test]
fn the_list_must_match_the_modules() {
    let found = with_left(ROOT, "").layer_violations("crate", "low < left | middle < high");
    assert_eq!(found, ["`right` is in no layer", "there is no module `middle`"]);
}

#[test]
fn the_modules_inside_a_module_can_have_layers() {
    let source = with_left(ROOT, "mod a { use super::b::B; use crate::Own; } mod b {}");
    source.assert_layers("crate::left", "b < a");
    assert_eq!(source.layer_violations("crate::left", "a < b").len(), 1);
}

#[test]
#[should_panic(expected = "`left` uses `high`")]
fn a_violation_fails_the_test() {
    with_left(ROOT, "use crate::high;").assert_layers("crate", LAYERS);
}

#[test]
fn only_sys_modules_may_allow_unsafe_code() {
    for left in ["#[allow(unsafe_code)] #[cfg(unix)] pub(crate) mod sys;", "mod sys { #![allow(unsafe_code)] }"] {
        with_left(ROOT, left).assert_unsafe_only_in_sys();
    }
    for left in [
        "#![allow(unsafe_code)]",
        "#[allow(dead_code, unsafe_code)] mod other;",
        "#[expect(unsafe_code)] fn sys() {}",
        "fn f() { #[cfg_attr(unix, warn(unsafe_code))] unsafe {} }",
    ] {
        let found = with_left(ROOT, left).unsafe_violations();
        assert_eq!(found, ["left/mod.rs:1: only a module named `sys` may allow unsafe code"], "{left}");
    }
}

#[test]
fn the_root_must_deny_unsafe_code() {
    let found = with_left("#[deny(unsafe_code)] mod left;", "#![deny(unsafe_code)]").unsafe_violations();
    assert_eq!(found, ["lib.rs: `#![deny(unsafe_code)]` is missing"]);
}
