// What earlier passes must have done.
//
// RUN: qd-opt %s --qd-to-llvm --split-input-file --verify-diagnostics

func.func @callee() {
  return
}
// expected-error @+1 {{every call is in a function (qd-outline-tasks)}}
func.call @callee() : () -> ()

// -----

func.func @draws() {
  // expected-error @+1 {{qd.random must be lowered earlier}}
  %bits = qd.random
  return
}
