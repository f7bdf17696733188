// RUN: qd-opt %s --qd-collect-blocks --canonicalize --cse | FileCheck %s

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

// CHECK-LABEL: qd.kernel @k
// CHECK:         qd.activate
// CHECK-NEXT:    qd.deactivate
// CHECK:         %[[RETIRED:.*]] = qd.load %[[WORDS:.*]][%c18_i32 : i32]
// CHECK:         qd.parallel (%{{.*}}: i32) = (%c0_i32) to (%[[RETIRED]])
// CHECK:         qd.parallel ({{.*}}) = (%c0_i32, %c0_i32) to (%[[RETIRED]], %c8_i32)
// CHECK:           qd.store %c0_i32
// CHECK:         qd.store %{{.*}}, %[[WORDS]][%c17_i32 : i32]
// CHECK-NEXT:    qd.store %c0_i32, %[[WORDS]][%c18_i32 : i32]
// CHECK-NEXT:    qd.print "after"
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %blocks = qd.get @blocks : !qd.field<16xi8>
  qd.activate %blocks[%zero : i32] : !qd.field<16xi8>
  qd.deactivate %blocks[%zero : i32] : !qd.field<16xi8>
  qd.print "after"
}
