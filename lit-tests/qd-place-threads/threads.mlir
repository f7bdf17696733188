// RUN: qd-opt %s --split-input-file --verify-diagnostics --qd-place-threads | FileCheck %s

// CHECK-LABEL: qd.kernel @alone
// CHECK-NEXT:    %[[SEVEN:.*]] = arith.constant 7
// CHECK-NEXT:    %[[ZERO:.*]] = arith.constant 0
// CHECK-NEXT:    qd.parallel
// CHECK-NEXT:      qd.barrier block
// CHECK:         qd.yield %[[SEVEN]], %[[ZERO]]
qd.kernel @alone {
  %seven = arith.constant 7 : i32
  %lane = qd.thread_index subgroup
  qd.barrier block
  %same = qd.shuffle %seven from %lane
  qd.parallel (%i: i32) = (%lane) to (%seven) {
    qd.barrier block
  }
  qd.yield %same, %lane : i32, i32
}

// -----

module attributes {qd.shared_limit = 100} {
  qd.kernel @greedy {
    %n = arith.constant 7 : i32
    // expected-error @below {{this loop needs 128 bytes of shared memory, and the device has 100}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      %a = qd.shared : !qd.local<16xf32>
      %b = qd.shared : !qd.local<8xf64>
    }
  }
}

// -----

func.func private @recursive() {
  // expected-error @below {{a recursive function cannot use blocks or subgroups}}
  qd.barrier block
  func.call @recursive() : () -> ()
  return
}
