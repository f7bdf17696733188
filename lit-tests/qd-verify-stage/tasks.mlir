// What earlier stages establish must still hold.
//
// RUN: qd-opt %s --qd-verify-stage=stage=tasks --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @+1 {{kernels hold nothing but tasks (qd-split-tasks)}}
  qd.print "outside"
}

// -----

qd.kernel @k {
  qd.task {
    // expected-error @+1 {{random numbers are lowered}}
    %bits = qd.random
  }
}
