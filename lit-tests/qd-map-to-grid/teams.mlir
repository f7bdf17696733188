// RUN: qd-opt %s --split-input-file --qd-map-to-grid --canonicalize --cse | FileCheck %s

module attributes {qd.fast_math, qd.teams, qd.gpu = "sm_90"} {
  // Each lane adds up a part of the row, five shuffles combine the parts, and the first lane stores the sum.
  // CHECK-LABEL: qd.kernel @long_rows
  // CHECK:         scf.for %{{.*}} to %c1000_i32 step %c32_i32
  // CHECK-COUNT-5: qd.shuffle
  // CHECK:         qd.barrier subgroup
  // CHECK-NEXT:    scf.if
  // CHECK-NEXT:      qd.store
  // CHECK-NEXT:    }
  // CHECK-NEXT:    qd.barrier subgroup
  // CHECK-NOT:     scf.for
  qd.kernel @long_rows {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %nothing = arith.constant 0.0 : f32
      %x = qd.slot 3 : !qd.buffer<?xf32>
      %y = qd.slot 4 : !qd.buffer<?xf32>
      %n = qd.slot 5 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %row = arith.muli %i, %width : i32
        %sum = scf.for %j = %zero to %width step %one iter_args(%total = %nothing) -> f32 : i32 {
          %at = arith.addi %row, %j : i32
          %term = qd.load %x[%at : i32] : !qd.buffer<?xf32>
          %next = arith.addf %total, %term : f32
          scf.yield %next : f32
        } {qd.independent}
        qd.store %sum, %y[%i : i32] : !qd.buffer<?xf32>
      }
    }
  }

  // The width shows only at the launch, so both bodies are there.
  // CHECK-LABEL: qd.kernel @unknown_rows
  // CHECK:         scf.for %{{.*}} step %c1_i32
  // CHECK:         } else {
  // CHECK:         scf.for %{{.*}} step %c32_i32
  qd.kernel @unknown_rows {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %row = arith.muli %i, %n : i32
        scf.for %j = %zero to %n step %one : i32 {
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }

  // Most lanes would idle.
  // CHECK-LABEL: qd.kernel @short_rows
  // CHECK-NOT:     qd.barrier
  qd.kernel @short_rows {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 9 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %width step %one : i32 {
          %row = arith.muli %i, %width : i32
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }

  // These accesses are coalesced already, and the loop fills the device.
  // CHECK-LABEL: qd.kernel @many_columns
  // CHECK-NOT:     qd.barrier
  qd.kernel @many_columns {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = arith.constant 100000 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %width step %one : i32 {
          %row = arith.muli %j, %n : i32
          %at = arith.addi %row, %i : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }

  // Nothing says that the inner loop's iterations are independent.
  // CHECK-LABEL: qd.kernel @dependent
  // CHECK-NOT:     qd.barrier
  qd.kernel @dependent {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %width step %one : i32 {
          %row = arith.muli %i, %width : i32
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        }
      }
    }
  }

  // The host cannot tell how long the inner loop is.
  // CHECK-LABEL: qd.kernel @triangular
  // CHECK-NOT:     qd.barrier
  qd.kernel @triangular {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %i step %one : i32 {
          %row = arith.muli %i, %width : i32
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }
}

// -----

module attributes {qd.deterministic, qd.teams, qd.gpu = "sm_90"} {
  // A deterministic module keeps the order of every loop.
  // CHECK-LABEL: qd.kernel @deterministic
  // CHECK-NOT:     qd.barrier
  qd.kernel @deterministic {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %width step %one : i32 {
          %row = arith.muli %i, %width : i32
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }
}

// -----

module attributes {qd.teams, qd.gpu = "vulkan"} {
  // Vulkan has no teams.
  // CHECK-LABEL: qd.kernel @vulkan
  // CHECK-NOT:     qd.barrier
  qd.kernel @vulkan {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %width step %one : i32 {
          %row = arith.muli %i, %width : i32
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }
}

// -----

module attributes {qd.gpu = "sm_90"} {
  // The module does not ask for teams.
  // CHECK-LABEL: qd.kernel @unasked
  // CHECK-NOT:     qd.barrier
  qd.kernel @unasked {
    qd.task {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %width = arith.constant 1000 : i32
      %x = qd.slot 3 : !qd.buffer<?xi32>
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        scf.for %j = %zero to %width step %one : i32 {
          %row = arith.muli %i, %width : i32
          %at = arith.addi %row, %j : i32
          qd.store %j, %x[%at : i32] : !qd.buffer<?xi32>
        } {qd.independent}
      }
    }
  }
}
