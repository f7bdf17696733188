// RUN: qd-opt %s --qd-split-ranges --canonicalize | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // The test and the clamp are made once for each run, and inside it the offset follows the index.
  // CHECK-LABEL: @stencil
  // CHECK:      scf.while
  // CHECK:      ^bb0(%[[START:.*]]: i32):
  // CHECK:        %[[INSIDE:.*]] = arith.cmpi slt, %[[START]], %arg1
  // CHECK:        arith.maxsi
  // CHECK:        qd.parallel (%[[I:.*]]: i32) = (%[[START]])
  // CHECK-NEXT:     scf.if %[[INSIDE]]
  // CHECK-NEXT:       %[[AT:.*]] = arith.addi %[[I]],
  // CHECK-NEXT:       qd.load %arg2[%[[AT]] : i32]
  func.func @stencil(%n: i32, %edge: i32, %x: !qd.buffer<?xf32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %inside = arith.cmpi slt, %i, %edge : i32
      scf.if %inside {
        %left = arith.subi %i, %one : i32
        %at = arith.maxsi %left, %zero : i32
        %value = qd.load %x[%at : i32] : !qd.buffer<?xf32>
        qd.store %value, %x[%i : i32] : !qd.buffer<?xf32>
      }
    }
    return
  }

  // A serial loop that can run in lanes is split too.
  // CHECK-LABEL: @serial_row
  // CHECK:      scf.while
  // CHECK:        scf.for
  // CHECK-NOT:      arith.minsi
  // CHECK:          qd.store
  func.func @serial_row(%n: i32, %edge: i32, %x: !qd.buffer<?xf32>, %y: !qd.buffer<?xf32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    scf.for %i = %zero to %n step %one : i32 {
      %at = arith.minsi %i, %edge : i32
      %value = qd.load %x[%at : i32] : !qd.buffer<?xf32>
      qd.store %value, %y[%i : i32] : !qd.buffer<?xf32>
    } {qd.independent}
    return
  }

  // Any other gains nothing.
  // CHECK-LABEL: @dependent_row
  // CHECK-NOT:  scf.while
  func.func @dependent_row(%n: i32, %edge: i32, %x: !qd.buffer<?xf32>, %y: !qd.buffer<?xf32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    scf.for %i = %zero to %n step %one : i32 {
      %at = arith.minsi %i, %edge : i32
      %value = qd.load %x[%at : i32] : !qd.buffer<?xf32>
      qd.store %value, %y[%i : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // CHECK-LABEL: @short_period
  // CHECK-NOT:  scf.while
  func.func @short_period(%n: i32, %x: !qd.buffer<?xi32>) {
    %three = arith.constant 3 : i32
    qd.parallel (%i: i32) = (%three) to (%n) {
      %phase = arith.andi %i, %three : i32
      qd.store %phase, %x[%i : i32] : !qd.buffer<?xi32>
    }
    return
  }
}
