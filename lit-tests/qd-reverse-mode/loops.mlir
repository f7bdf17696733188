// RUN: qd-opt %s --qd-reverse-mode --qd-promote-variables --canonicalize --cse | FileCheck %s

module attributes {qd.tape_slot = 11} {
qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>

// A counting run, and then, if the tape is large enough: a claim, a run that records, and the run backwards.
// CHECK-LABEL: qd.kernel @recurrence
// CHECK: qd.parallel
// CHECK-NOT: math.sin
// CHECK: qd.atomic add
// CHECK: %[[CAPACITY:.*]] = qd.slot 12 : i64
// CHECK: %[[FITS:.*]] = arith.cmpi sle, %[[NEEDED:.*]], %[[CAPACITY]]
// CHECK: qd.parallel
// CHECK: scf.if %[[FITS]]
// CHECK: qd.atomic add
// CHECK: scf.for {{.*}} iter_args(%[[VALUE:.*]] =
// CHECK: %[[BITS:.*]] = arith.bitcast %[[VALUE]]
// CHECK: qd.store %[[BITS]], {{.*}} !qd.buffer<?xi32>
// CHECK: math.sin %[[VALUE]]
// CHECK: scf.for
// CHECK: %[[WORD:.*]] = qd.load {{.*}} !qd.buffer<?xi32>
// CHECK: %[[AGAIN:.*]] = arith.bitcast %[[WORD]]
// CHECK: math.cos %[[AGAIN]]
// CHECK: qd.yield %[[NEEDED]] : i64
qd.kernel @recurrence {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  qd.parallel (%i: i32) = (%zero) to (%n) {
    %start = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
    %end = scf.for %k = %zero to %i step %one iter_args(%value = %start) -> f32 : i32 {
      %next = math.sin %value : f32
      scf.yield %next : f32
    }
    qd.store %end, %y[%i : i32] : !qd.ndarray<?xf32>
  }
}

// The adjoint of a sum does not need the running total.
// CHECK-LABEL: qd.kernel @sum
// CHECK-NOT: qd.slot
// CHECK: math.cos
// CHECK-NOT: qd.slot
qd.kernel @sum {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  %nothing = arith.constant 0.0 : f32
  %total = scf.for %k = %zero to %n step %one iter_args(%sum = %nothing) -> f32 : i32 {
    %a = qd.load %x[%k : i32] : !qd.ndarray<?xf32>
    %sine = math.sin %a : f32
    %next = arith.addf %sum, %sine : f32
    scf.yield %next : f32
  }
  qd.store %total, %y[%zero : i32] : !qd.ndarray<?xf32>
}
}
