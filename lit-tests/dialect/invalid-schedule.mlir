// The ops that order tasks are at the top level, and name what exists.
//
// RUN: qd-opt %s --split-input-file --verify-diagnostics

qd.kernel @k {
  %true = arith.constant true
  scf.if %true {
    // expected-error @+1 {{must be at the top level of a kernel or a function}}
    qd.concurrent {
    }
  }
}

// -----

qd.kernel @k {
  // expected-error @+1 {{must yield ('i1')}}
  qd.repeat {
  }
}

// -----

qd.kernel @k scratch 8 {
  // expected-error @+1 {{needs a flag at a multiple of 8 bytes in the kernel's scratch memory}}
  qd.repeat while scratch 8 {
  }
}

// -----

qd.kernel @k scratch 8 {
  // expected-error @+1 {{needs a flag at a multiple of 8 bytes}}
  qd.repeat while scratch 4 {
  }
}

// -----

qd.kernel @k {
  %true = arith.constant true
  // expected-error @+1 {{must yield ()}}
  qd.concurrent {
    qd.yield %true : i1
  }
}

// -----

qd.kernel @k {
  // expected-error @+1 {{names no function: "step" in @absent}}
  qd.launch "step" in @absent grid <size = single> slots []
}
