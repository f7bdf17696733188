// RUN: qd-opt %s --qd-promote-variables | FileCheck %s --implicit-check-not=qd.

// CHECK-LABEL: @starts_at_zero
// CHECK: %[[ZERO:.*]] = arith.constant 0.0
// CHECK: %[[NEW:.*]] = scf.if %arg0 -> (f32) {
// CHECK-NEXT: scf.yield %arg1
// CHECK-NEXT: } else {
// CHECK-NEXT: scf.yield %[[ZERO]]
// CHECK: return %[[NEW]]
func.func @starts_at_zero(%c: i1, %v: f32) -> f32 {
  %x = qd.local : !qd.local<f32>
  scf.if %c {
    qd.store %v, %x[] : !qd.local<f32>
  }
  %0 = qd.load %x[] : !qd.local<f32>
  return %0 : f32
}

// Only the outer variable is carried; the inner one is new in each iteration.
// CHECK-LABEL: @carried_by_for
// CHECK: %[[SUM:.*]] = scf.for {{.*}} iter_args(%[[OLD:[a-z0-9]*]] = %{{[a-z0-9_]*}}) -> (i32)
// CHECK-NEXT: %[[FRESH:.*]] = arith.constant 0
// CHECK-NEXT: %[[NEXT:.*]] = arith.addi %[[OLD]], %[[FRESH]]
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK: return %[[SUM]]
func.func @carried_by_for(%n: i32) -> i32 {
  %sum = qd.local : !qd.local<i32>
  scf.for %i = %n to %n step %n : i32 {
    %inner = qd.local : !qd.local<i32>
    %0 = qd.atomic exchange %i, %inner[] : !qd.local<i32>
    %1 = qd.atomic add %0, %sum[] : !qd.local<i32>
  }
  %2 = qd.load %sum[] : !qd.local<i32>
  return %2 : i32
}

// The code after the loop sees what the last test wrote.
// CHECK-LABEL: @written_by_a_condition
// CHECK: %[[LAST:.*]] = scf.while
// CHECK-NEXT: scf.condition(%arg0) %arg1
// CHECK: scf.yield %arg2
// CHECK: return %[[LAST]]
func.func @written_by_a_condition(%c: i1, %tested: i32, %ran: i32) -> i32 {
  %x = qd.local : !qd.local<i32>
  scf.while : () -> () {
    qd.store %tested, %x[] : !qd.local<i32>
    scf.condition(%c)
  } do {
    qd.store %ran, %x[] : !qd.local<i32>
    scf.yield
  }
  %0 = qd.load %x[] : !qd.local<i32>
  return %0 : i32
}
