// A deterministic module asks to round to nearest, for each width that it uses and the device offers that for.
//
// RUN: qd-opt %s --qd-to-spirv | FileCheck %s
// RUN: sed 's/qd.deterministic,//' %s | qd-opt --qd-to-spirv | FileCheck %s --check-prefix=DEFAULT

// CHECK:     spirv.ExecutionMode @k "RoundingModeRTE", 32
// CHECK-NOT: RoundingModeRTE

// DEFAULT-NOT: RoundingModeRTE
// DEFAULT:     spirv.EntryPoint
// DEFAULT-NOT: RoundingModeRTE
module attributes {qd.deterministic,
    qd.target = #qd.gpu<isa = spirv, features = <other_floats = [16, 64], rounds_to_nearest = [16, 32]>>} {
  gpu.module @tasks {
    gpu.func @k(%x: i64) kernel {
      %single = arith.sitofp %x : i64 to f32
      %double = arith.extf %single : f32 to f64
      gpu.return
    }
  }
}
