// RUN: qd-opt %s --qd-visit-cells --canonicalize --cse | FileCheck %s

qd.field @x origin [0] : !qd.field<128xf32>
qd.field @blocks origin [0] : !qd.field<16xi8>
qd.tree slot 3 bytes 4096 {
  qd.pointer axes [0] sizes [16] offset 0 cell 32 pool [64, 32, 1] {
    qd.dense axes [0] sizes [8] offset 0 cell 4 {
      qd.place @x[0] offset 0
    }
    qd.place @blocks[0] offset 32
  }
}

// One loop lists the active blocks, and the body runs over that list and the cells of a block.
// CHECK-LABEL: qd.kernel @k
// CHECK:         qd.parallel (%[[ENTRY:.*]]: i32) = (%c0_i32) to (%c16_i32)
// CHECK:           scf.if
// CHECK-NEXT:        qd.atomic add
// CHECK:             qd.store %[[ENTRY]]
// CHECK:         %[[COUNT:.*]] = qd.load
// CHECK:         qd.parallel (%{{.*}}: i32, %[[CELL:.*]]: i32) = (%c0_i32, %c0_i32) to (%[[COUNT]], %c8_i32)
// CHECK:           %[[BLOCK:.*]] = qd.load
// CHECK:           %[[FIRST:.*]] = arith.muli %[[BLOCK]], %c8_i32
// CHECK:           %[[I:.*]] = arith.addi %[[FIRST]], %[[CELL]]
// CHECK:           %[[ACTIVE:.*]] = qd.is_active %{{.*}}[%[[I]] : i32]
// CHECK:           scf.if %[[ACTIVE]]
// CHECK-NEXT:        qd.print "i"(%[[I]] : i32)
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = arith.constant 128 : i32
  qd.parallel (%i: i32) = (%zero) to (%n) attributes {cells = @x} {
    qd.print "i"(%i : i32)
  }
}
