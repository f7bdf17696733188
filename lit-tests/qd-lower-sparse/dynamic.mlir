// RUN: qd-opt %s --qd-lower-sparse --canonicalize --cse | FileCheck %s

// The length is word 0, and the table starts at word 1. Word 18 counts the retired blocks.
qd.field @x origin [0] : !qd.field<32xi32>
qd.tree slot 3 bytes 544 {
  qd.dynamic axes [0] sizes [32] offset 0 cell 4 chunk 8 pool [64, 8, 1] {
    qd.place @x[0] offset 0
  }
}

qd.kernel @k {
  // CHECK-LABEL: qd.task
  // CHECK:         %[[STORED:.*]] = qd.load %{{.*}}[%c0_i32 : i32]
  // CHECK-NEXT:    %[[LENGTH:.*]] = arith.minsi %[[STORED]], %c32_i32
  // CHECK-NEXT:    qd.print "length"(%[[LENGTH]]
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<32xi32>
    %length = qd.length %x[%i : i32] : !qd.field<32xi32>
    qd.print "length"(%length : i32)
  }

  // An append that does not fit puts the length back, and fails the launch.
  // CHECK-LABEL: qd.task
  // CHECK:         %[[OLD:.*]] = qd.atomic add %c1_i32, %{{.*}}[%c0_i32 : i32]
  // CHECK-NEXT:    %[[FITS:.*]] = arith.cmpi ult, %[[OLD]], %c32_i32
  // CHECK:         scf.if %[[FITS]] {
  // CHECK-NEXT:    } else {
  // CHECK-NEXT:      qd.atomic umin %c32_i32
  // CHECK:         qd.assert %[[FITS]], "{{.*}}Append past the end
  // CHECK-NEXT:    qd.print "at"(%[[OLD]]
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<32xi32>
    %at = qd.append %x[%i : i32] : !qd.field<32xi32>
    qd.print "at"(%at : i32)
  }

  // A write beyond the end lengthens the list. The chunks that it passes over get blocks, and then its own.
  // CHECK-LABEL: qd.task
  // CHECK:         qd.atomic max
  // CHECK:         scf.for
  // CHECK:           run out of memory
  // CHECK:         run out of memory
  // CHECK:         arith.remui %{{.*}}, %c8_i32
  // CHECK:         qd.store
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<32xi32>
    qd.store %i, %x[%i : i32] : !qd.field<32xi32>
  }

  // CHECK-LABEL: qd.task
  // CHECK:         qd.atomic exchange %c0_i32, %{{.*}}[%c0_i32 : i32]
  // CHECK:         scf.for
  // CHECK:           %[[BLOCK:.*]] = qd.atomic exchange %c0_i32
  // CHECK:           qd.atomic add %c1_i32, %{{.*}}[%c18_i32 : i32]
  // CHECK:           qd.store %[[BLOCK]]
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<32xi32>
    qd.deactivate %x[%i : i32] : !qd.field<32xi32>
  }
}
