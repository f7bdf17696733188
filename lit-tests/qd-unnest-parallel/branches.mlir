// RUN: qd-opt %s --qd-lower-exits --qd-unnest-parallel | FileCheck %s

qd.param @n slot 3 : i32
qd.param @data slot 4 : !qd.ndarray<?xi32>
qd.kernel @branches {
  %zero = arith.constant 0 : i32
  // CHECK: %[[N:.*]] = qd.get @n
  %n = qd.get @n : i32
  %data = qd.get @data : !qd.ndarray<?xi32>
  %go_on = arith.cmpi sgt, %n, %zero : i32
  // The load stays under the condition, and the loop is empty without it.
  // CHECK:      %[[COUNT:.*]] = scf.if %[[RUNS:.*]] -> (i32) {
  // CHECK-NEXT:   qd.load
  // CHECK:      } else {
  // CHECK:      %[[END:.*]] = arith.select %[[RUNS]], %[[COUNT]], %[[ZERO:.*]] : i32
  // CHECK-NEXT: qd.parallel (%{{.*}}: i32) = (%[[ZERO]]) to (%[[END]])
  // CHECK:      scf.if %[[RUNS]] {
  // CHECK-NEXT:   qd.store %[[COUNT]]
  scf.if %go_on {
    %count = qd.load %data[%zero : i32] : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%count) {
      qd.store %i, %data[%i : i32] : !qd.ndarray<?xi32>
    }
    qd.store %count, %data[%zero : i32] : !qd.ndarray<?xi32>
  }
  // A branch with no parallel loop is left whole.
  // CHECK:      scf.if
  // CHECK-NEXT:   qd.store %[[N]]
  // CHECK-NEXT: } else {
  // CHECK-NEXT:   qd.store %[[ZERO]]
  scf.if %go_on {
    qd.store %n, %data[%zero : i32] : !qd.ndarray<?xi32>
  } else {
    qd.store %zero, %data[%zero : i32] : !qd.ndarray<?xi32>
  }
}
