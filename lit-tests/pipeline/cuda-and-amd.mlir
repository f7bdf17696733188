// A kernel reaches each vendor's instructions through its pipeline and upstream's tools.
//
// RUN: qd-opt %s --qd-nvvm-pipeline | mlir-translate --mlir-to-llvmir | llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 \
// RUN:   | FileCheck %s --check-prefix=PTX
// RUN: sed s/sm_90/gfx90a/ %s | qd-opt --qd-rocdl-pipeline | mlir-translate --mlir-to-llvmir \
// RUN:   | llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a | FileCheck %s --check-prefix=AMD

// PTX: .visible .entry sum_{{[0-9]}}(
// PTX: .maxntid 128
// PTX-DAG: ld.global
// PTX-DAG: __nv_sinf
// PTX-DAG: shfl.sync.idx.b32
// PTX-DAG: st.shared
// PTX-DAG: bar.sync
// PTX-DAG: atom.{{.*}}global.add.f32

// AMD: {{^}}sum_{{[0-9]}}:
// AMD-DAG: _load_dword v
// AMD-DAG: __ocml_sin_f32
// AMD-DAG: ds_bpermute_b32
// AMD-DAG: s_barrier
// AMD-DAG: global_atomic_add_f32
module attributes {qd.gpu = "sm_90"} {
  qd.param @x slot 3 : !qd.ndarray<?xf32>

  qd.kernel @sum {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    %total = qd.local : !qd.local<f32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %s = math.sin %v : f32
      %old = qd.atomic add %s, %total[] fast : !qd.local<f32>
    }
    %result = qd.load %total[] : !qd.local<f32>
    qd.yield %result : f32
  }
}
