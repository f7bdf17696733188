// RUN: qd-opt %s --qd-serialise | FileCheck %s --implicit-check-not=qd.parallel

// CHECK-LABEL: @last_index_is_innermost
// CHECK: scf.for %[[I:.*]] = %arg0 to %arg1
// CHECK: scf.for %[[J:.*]] = %arg2 to %arg3
// CHECK-NEXT: qd.print "at"(%[[I]], %[[J]]
func.func @last_index_is_innermost(%a: i32, %b: i32, %c: i64, %d: i64) {
  qd.parallel (%i: i32, %j: i64) = (%a, %c) to (%b, %d) {
    qd.print "at" (%i, %j : i32, i64)
  }
  return
}

// The sum gets no fast-math flags.
// CHECK-LABEL: @reductions
// CHECK-DAG: %[[ZERO:.*]] = arith.constant -0.0
// CHECK-DAG: %[[ONES:.*]] = arith.constant -1 : i32
// CHECK: scf.for %[[I:[a-z0-9]*]] {{.*}} iter_args(%[[SUM:.*]] = %[[ZERO]], %[[LEAST:.*]] = %[[ONES]])
// CHECK-NEXT: arith.addf %[[SUM]], %arg1 : f32
// CHECK-NEXT: arith.minui %[[LEAST]], %[[I]]
func.func @reductions(%n: i32, %v: f32) -> (f32, i32) {
  %0:2 = qd.parallel (%i: i32) = (%n) to (%n) reduce [add, umin] -> (f32, i32) {
    qd.yield %v, %i : f32, i32
  }
  return %0#0, %0#1 : f32, i32
}
