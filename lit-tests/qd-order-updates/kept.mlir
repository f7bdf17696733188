// RUN: qd-opt %s --split-input-file -o %t.before
// RUN: qd-opt %s --split-input-file --qd-order-updates | diff %t.before -

// No order shows in integers of one update, or in room that is claimed.
module attributes {qd.deterministic} {
  qd.param @bins slot 3 : !qd.ndarray<?xi32>
  qd.kernel @integers scratch 8 {
    qd.task {
      %n = arith.constant 8 : i32
      %bins = qd.get @bins : !qd.ndarray<?xi32>
      %room = qd.scratch 0 : !qd.local<i32>
      %count = qd.parallel (%i: i32) = (%n) to (%n) reduce [add] -> i32 {
        %first = qd.atomic add %n, %room[] {any_order} : !qd.local<i32>
        %0 = qd.atomic add %i, %bins[%first : i32] : !qd.ndarray<?xi32>
        qd.yield %i : i32
      }
    }
  }
}

// -----

// This module is not deterministic.
qd.param @y slot 3 : !qd.ndarray<?xf32>
qd.kernel @default {
  qd.task {
    %n = arith.constant 8 : i32
    %term = arith.constant 0.1 : f32
    %y = qd.get @y : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.atomic add %term, %y[%n : i32] : !qd.ndarray<?xf32>
    }
  }
}
