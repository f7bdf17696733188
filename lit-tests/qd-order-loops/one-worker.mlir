// RUN: qd-opt %s --split-input-file --qd-order-loops | FileCheck %s

// Threads that work together still need their blocks.
// CHECK-LABEL: qd.kernel @one
// CHECK:         scf.for
// CHECK-NEXT:      qd.print
// CHECK:         qd.parallel
// CHECK-NEXT:      qd.barrier
module attributes {qd.target = #qd.cpu<workers = 1>} {
  qd.kernel @one {
    %n = arith.constant 7 : i32
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.print "i"(%i : i32)
    }
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.barrier block
    }
  }
}

// -----

// CHECK-LABEL: qd.kernel @two
// CHECK:         qd.parallel
module attributes {qd.target = #qd.cpu<workers = 2>} {
  qd.kernel @two {
    %n = arith.constant 7 : i32
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.print "i"(%i : i32)
    }
  }
}
