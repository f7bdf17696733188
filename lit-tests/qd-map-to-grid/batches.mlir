// RUN: qd-opt %s --split-input-file --qd-map-to-grid --canonicalize --cse | FileCheck %s
// RUN: qd-opt %s --split-input-file --qd-map-to-grid=max-batch-weight=1 | FileCheck %s --check-prefix=HEAVY

// Four loads come before the first store. What is left of a batch runs one iteration at a time.
// CHECK-LABEL: qd.kernel @copy
// CHECK:         qd.task grid <size = each,
// CHECK-COUNT-4: qd.load
// CHECK-COUNT-4: qd.store
// CHECK:         } else {
// CHECK:           scf.while
// CHECK:             qd.load
// CHECK-NEXT:        qd.store
//
// HEAVY-LABEL: qd.kernel @copy
// HEAVY:         qd.load
// HEAVY-NEXT:    qd.store
// HEAVY-NOT:     qd.load
// HEAVY-LABEL: qd.kernel @short
qd.kernel @copy {
  qd.task {
    %zero = arith.constant 0 : i32
    %x = qd.slot 3 : !qd.buffer<?xi32>
    %y = qd.slot 4 : !qd.buffer<?xi32>
    %n = qd.slot 5 : i32
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %value = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      qd.store %value, %y[%i : i32] : !qd.buffer<?xi32>
    }
  }
}

// -----

// CHECK-LABEL: qd.kernel @short
// CHECK:         qd.store
// CHECK-NOT:     qd.store
qd.kernel @short {
  qd.task {
    %zero = arith.constant 0 : i32
    %n = arith.constant 1000 : i32
    %x = qd.slot 3 : !qd.buffer<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
    }
  }
}

// -----

// An iteration may be waiting for another.
// CHECK-LABEL: qd.kernel @waits
// CHECK:         qd.volatile_load
// CHECK-NOT:     qd.volatile_load
qd.kernel @waits {
  qd.task {
    %zero = arith.constant 0 : i32
    %x = qd.slot 3 : !qd.buffer<?xi32>
    %n = qd.slot 4 : i32
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %seen = qd.volatile_load %x[%zero : i32] : !qd.buffer<?xi32>
      qd.store %seen, %x[%i : i32] : !qd.buffer<?xi32>
    }
  }
}
