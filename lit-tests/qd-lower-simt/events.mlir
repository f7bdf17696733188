// RUN: qd-opt %s --qd-lower-simt | FileCheck %s

// CHECK:      qd.task blocks <threads = 64, subgroup = 32, shared_bytes = 32,
// CHECK:        qd.shared at 0
// CHECK-NEXT:   qd.shared at 16
// CHECK:        scf.for
// The shuffle, and then the meeting that keeps lanes in one iteration.
// CHECK:          %[[SHUFFLE:.*]] = arith.constant 5 : i32
// CHECK:          call @qd_thread_event(%[[SHUFFLE]],
// CHECK:          %[[CONVERGE:.*]] = arith.constant 4 : i32
// CHECK:          call @qd_thread_event(%[[CONVERGE]],
// CHECK-NEXT:   }
// CHECK-NEXT:   %[[BARRIER:.*]] = arith.constant 2 : i32
// CHECK:        call @qd_thread_event(%[[BARRIER]],
qd.kernel @k {
  qd.task {
    %n = arith.constant 7 : i32
    qd.parallel (%i: i32) = (%n) to (%n) attributes {block_dim = 64} {
      %a = qd.shared : !qd.buffer<3xf32>
      %b = qd.shared : !qd.buffer<2xf64>
      scf.for %j = %i to %n step %n : i32 {
        %x = qd.shuffle %j from %i
      }
      qd.barrier block
    }
  }
}
