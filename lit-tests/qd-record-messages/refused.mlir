// What the pass refuses.
//
// RUN: qd-opt %s --qd-record-messages --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @below {{qd-record-messages requires that kernels hold nothing but tasks}}
  qd.fence device
}

// -----

qd.kernel @k {
  qd.task {
    %n = arith.constant 4 : i32
    // expected-error @below {{requires that no parallel loop remains}}
    qd.parallel (%i: i32) = (%n) to (%n) {
    }
  }
}
