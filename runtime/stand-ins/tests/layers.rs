//! The modules of this crate, lowest first.

fn source() -> qd_layers::Crate {
    qd_layers::Crate::read(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn modules_use_only_lower_layers() {
    let source = source();
    source.assert_layers("crate", "numbers | tools < memory < work < graphs | streams < driver < gcn | ptx < sys");
    source.assert_layers("crate::sys", "api < cuda | hip");
}

#[test]
fn unsafe_code_is_only_in_sys_modules() {
    source().assert_unsafe_only_in_sys();
}
