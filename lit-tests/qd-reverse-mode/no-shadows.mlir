// RUN: qd-opt %s --qd-reverse-mode | FileCheck %s

// If no array takes part, the gradient kernel does nothing, and nothing is refused.
// CHECK:      qd.kernel @k {
// CHECK-NEXT: }
qd.param @x slot 3 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  %b = math.erf %a : f32
  qd.store %b, %x[%zero : i32] : !qd.ndarray<?xf32>
}
