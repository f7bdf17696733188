// Tasks are functions without parallel loops.
//
// RUN: qd-opt %s --qd-verify-stage=stage=vectorised --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @+1 {{tasks are outlined into functions}}
  qd.task {
  }
}

// -----

func.func @f(%n: i32) {
  // expected-error @+1 {{no parallel loop remains}}
  qd.parallel (%i: i32) = (%n) to (%n) {
  }
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{threads work together only through the runtime (qd-lower-simt)}}
  qd.barrier block
  return
}
