// RUN: qd-opt %s --qd-visit-cells --canonicalize --cse | FileCheck %s

// The length is word 0, its snapshot is word 5, and word 19 counts the listed blocks.
qd.field @x origin [0] : !qd.field<32xi32>
qd.tree slot 3 bytes 544 {
  qd.dynamic axes [0] sizes [32] offset 0 cell 4 chunk 8 pool [64, 8, 1] {
    qd.place @x[0] offset 0
  }
}

// A loop that appends to its own list runs to the length that the list had. All that is done again in each round.
// CHECK-LABEL: qd.kernel @k
// CHECK:         qd.repeat
// CHECK:           %[[LENGTH:.*]] = qd.load %{{.*}}[%c0_i32 : i32]
// CHECK:           qd.store %[[LENGTH]], %{{.*}}[%c5_i32 : i32]
// CHECK:           qd.store %c0_i32, %{{.*}}[%c19_i32 : i32]
// CHECK:           qd.parallel (%{{.*}}: i32) = (%c0_i32) to (%c4_i32)
// CHECK:           %[[COUNT:.*]] = qd.load %{{.*}}[%c19_i32 : i32]
// CHECK:           qd.parallel {{.*}} to (%[[COUNT]], %c8_i32) attributes {block_dim = 32 : i64, by_block}
// CHECK:             qd.is_active {{.*}} {guard_rank = 1 : i64, was_active}
// CHECK:               qd.append

// A loop over indices is left alone.
// CHECK:         qd.parallel (%[[I:.*]]: i32) = (%c0_i32) to (%c32_i32) {
// CHECK-NEXT:      qd.activate %{{.*}}[%[[I]] : i32]
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = arith.constant 32 : i32
  %again = qd.slot 4 : i1
  %x = qd.get @x : !qd.field<32xi32>
  qd.repeat {
    qd.parallel (%i: i32) = (%zero) to (%n) attributes {block_dim = 32, cells = @x} {
      %at = qd.append %x[%i : i32] : !qd.field<32xi32>
    }
    qd.yield %again : i1
  }
  qd.parallel (%i: i32) = (%zero) to (%n) {
    qd.activate %x[%i : i32] : !qd.field<32xi32>
  }
}
