//! The modules of this crate, lowest first. The files of `eval` are one layer: they are the mutually recursive methods
//! of one evaluator.

fn source() -> qd_layers::Crate {
    qd_layers::Crate::read(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn modules_use_only_lower_layers() {
    let source = source();
    source.assert_layers(
        "crate",
        "numbers | stack | sys < bridge < annotation | key | progress | signature < syntax < session < storage < binding \
         < eval < compile < launch < exports < _core",
    );
    source.assert_layers("crate::sys", "buffer | cpython | dlpack | stream | wrapped");
    source.assert_layers("crate::syntax", "operators < tree < names < convert");
    source.assert_layers("crate::session", "caching | scope < state < shutdown | streams");
    source.assert_layers("crate::storage", "format | lease | turns < allocation < array < tree");
    source.assert_layers("crate::binding", "view < node < frozen | unaligned < plan < stored");
    source.assert_layers("crate::compile", "facts | fit | recorded | tiers < lowering < edited < build");
    source.assert_layers(
        "crate::launch",
        "caller | quick | routes < table < results | sys < tape < recorded < kernel | xla",
    );
    source.assert_layers(
        "crate::exports",
        "indexed | session < allocate | hooks | library | recorded | streams < launcher < callable",
    );
}

#[test]
fn unsafe_code_is_only_in_sys_modules() {
    source().assert_unsafe_only_in_sys();
}
