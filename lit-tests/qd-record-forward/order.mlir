// RUN: qd-opt %s --qd-record-forward | FileCheck %s --check-prefixes=CHECK,ONCE
// RUN: qd-opt %s --qd-record-forward=repeatable=true | FileCheck %s --check-prefixes=CHECK,AGAIN

module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.param @counts slot 7 : !qd.ndarray<?xi32>

  // The derivative of a product needs the order of its factors.
  // CHECK-LABEL: qd.kernel @product
  // CHECK-NOT:     qd.parallel
  // CHECK:         scf.for
  // CHECK-NOT:     qd.atomic mul
  qd.kernel @product {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %old = qd.atomic mul %a, %x[%n : i32] : !qd.ndarray<?xf32>
    }
  }

  // Each thread multiplies its own element of a shared array, which takes no atomic.
  // CHECK-LABEL: qd.kernel @own_element
  // CHECK:         qd.parallel
  // CHECK-NOT:     qd.atomic mul
  qd.kernel @own_element {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) attributes {block_dim = 4} {
      %staged = qd.shared : !qd.local<4xf32>
      %own = qd.thread_index block
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %old = qd.atomic mul %a, %staged[%own : i32] : !qd.local<4xf32>
      %b = qd.load %staged[%own : i32] : !qd.local<4xf32>
      qd.store %b, %x[%i : i32] : !qd.ndarray<?xf32>
    }
  }

  // Only a launch that may run again has to hand out the same tickets.
  // CHECK-LABEL: qd.kernel @tickets
  // ONCE:          qd.parallel
  // AGAIN-NOT:     qd.parallel
  // AGAIN:         scf.for
  qd.kernel @tickets {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %counts = qd.get @counts : !qd.ndarray<?xi32>
    %n = qd.extent %counts[0] : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%one) to (%n) {
      %ticket = qd.atomic add %one, %counts[%zero : i32] : !qd.ndarray<?xi32>
      qd.store %ticket, %counts[%i : i32] : !qd.ndarray<?xi32>
    }
  }
}
