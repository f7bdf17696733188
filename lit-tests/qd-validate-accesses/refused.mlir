// RUN: qd-opt %s --qd-validate-accesses --split-input-file --verify-diagnostics

// expected-error @below {{an array and its derivative must have one type, shape and offset}}
qd.param @x slot 3 shadow @missing : !qd.ndarray<?xf32>
qd.kernel @k {
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %dx = qd.get @dx : !qd.ndarray<?xf32>
  // expected-error @below {{Cannot automatically differentiate through a grad tensor}}
  %a = qd.load %dx[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

func.func private @forever() {
  func.call @forever() : () -> ()
  return
}
qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{a recursive function cannot be differentiated}}
  func.call @forever() : () -> ()
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{qd-validate-accesses requires that kernels are not yet split into tasks}}
  qd.task {
  }
}
