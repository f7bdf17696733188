// RUN: qd-opt %s --qd-lower-exits --qd-tag-checks | FileCheck %s
// RUN: qd-opt %s --qd-lower-exits --qd-name-threads | FileCheck %s

qd.param @n slot 3 : i32
qd.field @x origin [0] : !qd.field<64xi32>
qd.kernel @loops {
  %n = qd.get @n : i32
  %no = arith.constant false
  // CHECK: qd.assert %false, "outside"(%c-9223372036854775808_i64 : i64)
  qd.assert %no, "outside"
  // The thread is the first index of the top-level loop, however deep the check is.
  // CHECK: qd.parallel (%[[ROW:.*]]: i32, %{{.*}}: i32)
  // CHECK: %[[THREAD:.*]] = arith.extsi %[[ROW]]
  // CHECK: "deep"(%{{.*}}, %[[THREAD]] : i32, i64)
  qd.parallel (%row: i32, %column: i32) = (%n, %n) to (%n, %n) {
    qd.for %k: i32 = %n to %n {
      qd.assert %no, "deep"(%k : i32)
    }
  }
  // CHECK: ^bb0(%[[I:.*]]: i32):
  // CHECK: %[[SERIAL:.*]] = arith.extsi %[[I]]
  // CHECK: "broken out of"(%[[SERIAL]] : i64)
  qd.for %i: i32 = %n to %n {
    qd.assert %no, "broken out of"
    qd.break
  }
  // A loop over runs of cells is one with the loop inside it.
  // CHECK: scf.for %[[CELL:.*]] = %first
  // CHECK: %[[VISITOR:.*]] = arith.extsi %[[CELL]]
  // CHECK: "in a run"(%[[VISITOR]] : i64)
  qd.while {
    qd.yield %no : i1
  } do {
    %x = qd.get @x : !qd.field<64xi32>
    %first, %end = qd.active_run %x[%n : i32] {axis = 0 : i64} : !qd.field<64xi32>
    qd.for %i: i32 = %first to %end {
      qd.assert %no, "in a run"
    }
  }
}
