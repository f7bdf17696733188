// RUN: qd-opt %s -o %t.before
// RUN: qd-opt %s --qd-relax-atomics | diff %t.before -

qd.param @x slot 3 : !qd.ndarray<?x?xi32>
qd.param @view slot 6 strided : !qd.ndarray<?xi32>

qd.kernel @k {
  // Iterations that differ only in j meet.
  qd.task {
    %n = arith.constant 8 : i32
    %x = qd.get @x : !qd.ndarray<?x?xi32>
    qd.parallel (%i: i32, %j: i32) = (%n, %n) to (%n, %n) {
      %0 = qd.atomic add %n, %x[%i, %n : i32, i32] : !qd.ndarray<?x?xi32>
    }
  }
  // A row crosses a column.
  qd.task {
    %n = arith.constant 8 : i32
    %x = qd.get @x : !qd.ndarray<?x?xi32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.atomic add %n, %x[%i, %n : i32, i32] : !qd.ndarray<?x?xi32>
      %1 = qd.atomic add %n, %x[%n, %i : i32, i32] : !qd.ndarray<?x?xi32>
    }
  }
  // The stride may be zero.
  qd.task {
    %n = arith.constant 8 : i32
    %view = qd.get @view : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.atomic add %n, %view[%i : i32] : !qd.ndarray<?xi32>
    }
  }
  // Another iteration may be waiting for the update.
  qd.task {
    %n = arith.constant 8 : i32
    %ready = qd.scratch 0 : !qd.local<16xi32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.volatile_load %ready[%n : i32] : !qd.local<16xi32>
      %1 = qd.atomic exchange %0, %ready[%i : i32] : !qd.local<16xi32>
    }
  }
  // Every worker merges its own total.
  qd.task {
    %n = arith.constant 8 : i32
    %sum = qd.scratch 64 : !qd.local<i32>
    %total = qd.parallel (%i: i32) = (%n) to (%n) reduce [add] -> i32 {
      qd.yield %i : i32
    }
    %0 = qd.atomic add %total, %sum[] : !qd.local<i32>
  }
}
