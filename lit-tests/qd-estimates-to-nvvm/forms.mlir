// RUN: qd-opt %s --qd-estimates-to-nvvm --cse | FileCheck %s

// CHECK-LABEL: func.func @lone
// CHECK:         "llvm.nvvm.rcp.approx.ftz.f"
// CHECK-COUNT-2: "llvm.fma"
// CHECK:         "llvm.nvvm.rsqrt.approx.ftz.f"
// CHECK-COUNT-2: "llvm.fma"
func.func @lone(%x: f32, %y: f32) -> (f32, f32) {
  %quotient = arith.divf %x, %y fastmath<afn> : f32
  %root = math.sqrt %x fastmath<afn> : f32
  return %quotient, %root : f32, f32
}

// Each quotient gets its correction.
// CHECK-LABEL: func.func @shared
// CHECK-COUNT-4: "llvm.fma"
// CHECK-NOT:     arith.divf
// CHECK:         return
func.func @shared(%x: f32, %y: f32, %length: f32) -> (f32, f32) {
  %a = arith.divf %x, %length fastmath<afn> : f32
  %b = arith.divf %y, %length fastmath<afn> : f32
  return %a, %b : f32, f32
}

// CHECK-LABEL: func.func @exact
// CHECK-NEXT:    arith.divf
// CHECK-NEXT:    math.sqrt
func.func @exact(%x: f32, %y: f64) -> (f32, f64) {
  %quotient = arith.divf %x, %x : f32
  %root = math.sqrt %y fastmath<afn> : f64
  return %quotient, %root : f32, f64
}
