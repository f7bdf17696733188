// ../execution/math.mlir checks the accuracy.
//
// RUN: qd-opt %s --qd-expand-math --split-input-file | FileCheck %s

module attributes {qd.target = #qd.cpu<fma = true>} {
  // CHECK-LABEL: @polynomials
  // CHECK-NOT: {{math.exp|math.log|fastmath}}
  // CHECK: return
  func.func @polynomials(%x: f32) -> f32 {
    %0 = math.exp %x fastmath<afn> : f32
    %1 = math.log %0 fastmath<fast> : f32
    return %1 : f32
  }

  // CHECK-LABEL: @large_angles_go_to_libm
  // CHECK: math.fma
  // CHECK: scf.if
  // CHECK-NEXT: math.cos %arg0 : f32
  // CHECK: } {qd.unlikely}
  func.func @large_angles_go_to_libm(%x: f32) -> f32 {
    %0 = math.cos %x fastmath<afn> : f32
    return %0 : f32
  }

  // CHECK-LABEL: @exact_or_double
  // CHECK-NEXT: math.exp
  // CHECK-NEXT: math.sin
  func.func @exact_or_double(%x: f32, %y: f64) -> (f32, f64) {
    %0 = math.exp %x fastmath<contract> : f32
    %1 = math.sin %y fastmath<afn> : f64
    return %0, %1 : f32, f64
  }
}

// -----

// CHECK-LABEL: @no_fma
// CHECK-NEXT: math.exp
func.func @no_fma(%x: f32) -> f32 {
  %0 = math.exp %x fastmath<afn> : f32
  return %0 : f32
}
