// RUN: qd-opt %s --split-input-file --qd-map-to-grid --canonicalize --cse | FileCheck %s

// The host divides: the only new slot that threads read is the reciprocal of the second extent.
// CHECK-LABEL: qd.kernel @rectangle
// CHECK-SAME:    operation = reciprocal
// CHECK:         qd.task grid <size = each,
// CHECK:         qd.slot {{[0-9]+}} : i64
// CHECK:         gpu.grid_dim
// CHECK-NOT:     arith.divui
// CHECK:         scf.while
// CHECK-NOT:       i64
// CHECK:           qd.store
// CHECK-NOT:       i64
// CHECK:           scf.yield
qd.kernel @rectangle {
  qd.task {
    %zero = arith.constant 0 : i32
    %x = qd.slot 3 : !qd.buffer<?xi32>
    %rows = qd.slot 4 : i32
    %columns = qd.slot 5 : i32
    qd.parallel (%i: i32, %j: i32) = (%zero, %zero) to (%rows, %columns) {
      qd.store %i, %x[%j : i32] : !qd.buffer<?xi32>
    }
  }
}

// -----

// Five shuffles for 32 lanes, a word of shared memory for each of four subgroups, and one thread's total.
// CHECK-LABEL: qd.kernel @sum
// CHECK:         qd.task grid <size = resident,
// CHECK:         scf.while
// CHECK-COUNT-5: qd.shuffle
// CHECK-NOT:     qd.shuffle
// CHECK:         qd.shared : !qd.buffer<4xi32>
// CHECK:         gpu.barrier
// CHECK:         %[[TOTAL:.*]] = scf.if
// CHECK:         qd.atomic add %[[TOTAL]]
qd.kernel @sum {
  qd.task {
    %zero = arith.constant 0 : i32
    %x = qd.slot 3 : !qd.buffer<?xi32>
    %n = qd.load %x[%zero : i32] : !qd.buffer<?xi32>
    %sum = qd.parallel (%i: i32) = (%zero) to (%n) reduce [add] -> i32 {
      qd.yield %i : i32
    }
    %old = qd.atomic add %sum, %x[%zero : i32] : !qd.buffer<?xi32>
  }
}

// -----

// CHECK-LABEL: qd.kernel @threads
// CHECK:         %[[ID:.*]] = gpu.thread_id
// CHECK:         %[[THREAD:.*]] = arith.index_castui %[[ID]]
// CHECK:         } do {
// CHECK:           scf.if
// CHECK-NEXT:        gpu.barrier
// CHECK:           qd.store %[[THREAD]]
// CHECK-NEXT:      gpu.barrier
// CHECK-NEXT:      qd.barrier subgroup
qd.kernel @threads {
  qd.task {
    %zero = arith.constant 0 : i32
    %n = qd.slot 3 : i32
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %table = qd.shared : !qd.buffer<4xi32>
      %thread = qd.thread_index block
      qd.store %thread, %table[%zero : i32] : !qd.buffer<4xi32>
      qd.barrier block
      qd.barrier subgroup
    }
  }
}
