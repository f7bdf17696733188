// RUN: qd-opt %s --qd-strip-autodiff-ops | FileCheck %s
// RUN: qd-opt %s --qd-reattach | FileCheck %s

// CHECK-LABEL: @steering
// CHECK-NEXT: %[[MINUS:.*]] = arith.negf %arg1
// CHECK-NEXT: return %[[MINUS]]
func.func @steering(%x: !qd.ndarray<?xf32>, %a: f32) -> f32 {
  qd.stop_grad %x : !qd.ndarray<?xf32>
  %0 = qd.detach %a : f32
  %1 = arith.negf %0 : f32
  return %1 : f32
}
