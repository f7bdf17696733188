// RUN: qd-opt %s --qd-outline-tasks --split-input-file | FileCheck %s

// CHECK-NOT: count
// CHECK: func.func @serial.0(%arg0: i64, %arg1: i64)
// CHECK-NEXT: qd.print
// CHECK: qd.dispatch @serial.0 cost 1{{$}}
qd.kernel @serial {
  qd.task {
    qd.print "once"
  }
}

// -----

// Counting needs only the bounds. A loop with an unknown trip count has no cost.
// CHECK-LABEL: func.func @range.0.count() -> i64
// CHECK-NOT: qd.slot 5
// CHECK: func.func @range.0(%arg0: i64, %arg1: i64)
// CHECK: %[[LOWER:.*]] = qd.slot 3
// CHECK: %[[BEGIN:.*]] = arith.addi %[[LOWER]], %arg0
// CHECK: %[[END:.*]] = arith.addi %[[LOWER]], %arg1
// CHECK: qd.parallel (%{{.*}}: i64) = (%[[BEGIN]]) to (%[[END]])
// CHECK: qd.dispatch @range.0 count @range.0.count disjoint{{$}}
qd.kernel @range {
  qd.task disjoint {
    %lower = qd.slot 3 : i64
    %upper = qd.slot 4 : i64
    %step = qd.slot 5 : i64
    qd.parallel (%i: i64) = (%lower) to (%upper) {
      scf.for %j = %lower to %i step %step : i64 {
      }
    }
  }
}

// -----

// Rows are walked without dividing, and the short last dimension runs inside an iteration.
// CHECK-LABEL: func.func @grid.0(
// CHECK: arith.divui
// CHECK: scf.while
// CHECK-NOT: arith.{{div|rem}}
// CHECK: qd.parallel (%{{[a-z0-9]*}}: i32) = {{.*}} attributes {max_trips = 100 : i64}
// CHECK: scf.for %{{.*}} to %c3_i32
// CHECK: qd.dispatch {{.*}} cost 3{{$}}
qd.kernel @grid {
  qd.task {
    %c0 = arith.constant 0 : i32
    %c3 = arith.constant 3 : i32
    %c100 = arith.constant 100 : i32
    qd.parallel (%i: i32, %j: i32, %k: i32) = (%c0, %c0, %c0) to (%c100, %c100, %c3) {
      qd.print "at" (%i, %j, %k : i32, i32, i32)
    }
  }
}
