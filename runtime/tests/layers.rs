//! The modules of this crate, lowest first.

fn source() -> qd_layers::Crate {
    qd_layers::Crate::read(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn modules_use_only_lower_layers() {
    let source = source();
    source.assert_layers(
        "crate",
        "cache | device_id | lock < error < launch < overlap | sys < schedule < cpu | gpu < device < streams",
    );
    source.assert_layers("crate::sys", "arguments | floats | foreign | memory | orc | os | scoped");
    source.assert_layers(
        "crate::cpu",
        "builtins | coroutines | perf_map | pool | shares < stack < control < blocks | sys | ticker < copies < program",
    );
    source.assert_layers("crate::cpu::coroutines", "request < races < sys");
    source.assert_layers("crate::gpu", "sys < graph | record | sections < program");
    source.assert_layers(
        "crate::gpu::sys",
        "driver < compute | vulkan < context < memory < queue < batch | event | staging < invocation",
    );
    source
        .assert_layers("crate::gpu::sys::compute", "api | functions < cuda | hip | nodes | streams < device < module");
    source
        .assert_layers("crate::gpu::sys::vulkan", "instance < adapter < heap | pipelines < queue < state < recording");
}

#[test]
fn unsafe_code_is_only_in_sys_modules() {
    source().assert_unsafe_only_in_sys();
}
