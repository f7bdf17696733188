// The runtime learns of blocks from a task.
//
// RUN: qd-opt %s --qd-lower-simt --verify-diagnostics

func.func @f(%n: i32) {
  // expected-error @+1 {{a loop with blocks must be in a task}}
  qd.parallel (%i: i32) = (%n) to (%n) {
    qd.barrier block
  }
  return
}
