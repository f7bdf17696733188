// RUN: qd-opt %s --qd-hoist-invariants | FileCheck %s

// CHECK-LABEL: @as_far_as_operands_allow
// CHECK-NEXT: arith.muli
// CHECK-NEXT: qd.parallel
// CHECK-NEXT: arith.addi
// CHECK-NEXT: scf.for
// CHECK-NEXT: scf.if
// CHECK-NEXT: arith.subi
func.func @as_far_as_operands_allow(%n: i32, %c: i1) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    scf.for %j = %n to %n step %n : i32 {
      scf.if %c {
        %0 = arith.muli %n, %n : i32
        %1 = arith.addi %0, %i : i32
        %2 = arith.subi %1, %j : i32
      }
    }
  }
  return
}

// CHECK-LABEL: @nothing_that_may_trap_or_touch_memory
// CHECK: arith.remui %arg0, %c7
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.divsi
// CHECK-NEXT: arith.remsi
// CHECK-NEXT: arith.remui %arg0, %arg0
// CHECK-NEXT: qd.local
// CHECK-NEXT: qd.load
func.func @nothing_that_may_trap_or_touch_memory(%n: i32, %x: !qd.local<i32>) {
  %c7 = arith.constant 7 : i32
  scf.for %i = %n to %n step %n : i32 {
    %0 = arith.divsi %n, %n : i32
    %1 = arith.remsi %n, %n : i32
    %2 = arith.remui %n, %n : i32
    %3 = arith.remui %n, %c7 : i32
    %4 = qd.local : !qd.local<i32>
    %5 = qd.load %x[] : !qd.local<i32>
  }
  return
}
