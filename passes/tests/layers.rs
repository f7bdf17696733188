//! The modules of this crate, lowest first.

fn source() -> qd_layers::Crate {
    qd_layers::Crate::read(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn modules_use_only_lower_layers() {
    let source = source();
    source.assert_layers("crate", "support < analysis < transforms | layout | autodiff < llvm < cpu | gpu < pipeline");
    source.assert_layers(
        "crate::cpu",
        "cost | expand_extrema | interface | lower_simt | processors | signature | expand_math < vector_math | to_llvm | privatise_scatters \
         < insert_polls | outline_parts | outline_tasks | serialise | split_ranges | vectorise \
         < codegen | tile_loops < stages",
    );
    source.assert_layers("crate::cpu::codegen", "emit < piece < code < background");
    source.assert_layers("crate::pipeline", "stages < verify_stage < registry < driver | opt < recording | warm_up");
}

#[test]
fn unsafe_code_is_only_in_sys_modules() {
    source().assert_unsafe_only_in_sys();
}
