// RUN: qd-opt %s --split-input-file --qd-map-to-grid --canonicalize --cse | FileCheck %s

module attributes {qd.wide_accesses, qd.gpu = "sm_90"} {
  // A whole batch is four neighbours, at an address that shows its alignment. The rest uses the array as it is.
  // CHECK-LABEL: qd.kernel @contiguous
  // CHECK-DAG:     %[[MASK:.*]] = arith.constant -16 : i64
  // CHECK-DAG:     %[[X:.*]] = qd.slot 3 : !qd.buffer
  // CHECK:         %[[START:.*]] = arith.andi %{{.*}}, %[[MASK]]
  // CHECK:         %[[ALIGNED:.*]] = qd.at_address %[[START]]
  // CHECK-COUNT-4: qd.store %{{.*}}, %[[ALIGNED]]
  // CHECK:         } else {
  // CHECK:           qd.store %{{.*}}, %[[X]]
  qd.kernel @contiguous {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
      }
    }
  }

  // CHECK-LABEL: qd.kernel @shifted
  // CHECK-NOT:     qd.at_address
  qd.kernel @shifted {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %next = arith.addi %i, %one : i32
        qd.store %i, %x[%next : i32] : !qd.buffer<?xi32>
      }
    }
  }

  // CHECK-LABEL: qd.kernel @scattered
  // CHECK-NOT:     qd.at_address
  qd.kernel @scattered {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %to = qd.load %x[%i : i32] : !qd.buffer<?xi32>
        qd.store %i, %x[%to : i32] : !qd.buffer<?xi32>
      }
    }
  }

  // CHECK-LABEL: qd.kernel @conditional
  // CHECK-NOT:     qd.at_address
  qd.kernel @conditional {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %is_odd = arith.trunci %i : i32 to i1
        scf.if %is_odd {
          qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
        }
      }
    }
  }
}

// -----

module attributes {qd.gpu = "sm_90"} {
  // CHECK-LABEL: qd.kernel @not_asked
  // CHECK-NOT:     qd.at_address
  qd.kernel @not_asked {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
      }
    }
  }
}

// -----

module attributes {qd.wide_accesses, qd.gpu = "vulkan"} {
  // CHECK-LABEL: qd.kernel @spirv
  // CHECK-NOT:     qd.at_address
  qd.kernel @spirv {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
      }
    }
  }
}
