// The stage before differentiation inlines, promotes variables and orders branches, but keeps what steers derivatives.
//
// RUN: qd-opt %s --qd-stage-differentiable | FileCheck %s --implicit-check-not=func.call \
// RUN:   --implicit-check-not=qd.local --implicit-check-not=qd.concurrent
// CHECK: qd.parallel
// CHECK:   qd.detach

qd.param @x slot 3 : !qd.ndarray<?xf32>
func.func private @frozen(%value: f32) -> f32 {
  %copy = qd.local : !qd.local<f32>
  qd.store %value, %copy[] : !qd.local<f32>
  %read = qd.load %copy[] : !qd.local<f32>
  %detached = qd.detach %read : f32
  return %detached : f32
}
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  qd.concurrent {
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %old = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %new = func.call @frozen(%old) : (f32) -> f32
      qd.store %new, %x[%i : i32] : !qd.ndarray<?xf32>
    }
  }, {
    qd.print "beside"
  }
}
