// RUN: qd-opt %s --qd-inline --split-input-file --verify-diagnostics --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s

// Inlined ops keep their chain of calls, and functions that nothing needs go.
// CHECK-NOT: func.func
// CHECK: qd.kernel @nested
// CHECK-NEXT: %[[X:.*]] = qd.random
// CHECK-NEXT: %[[Y:.*]] = arith.muli %[[X]], %[[X]] {{.*}}loc(callsite("a.py":1:0 at callsite("a.py":2:0 at "a.py":3:0)))
// CHECK-NEXT: qd.yield %[[Y]]
func.func private @square(%x: i64) -> i64 {
  %0 = arith.muli %x, %x : i64 loc("a.py":1:0)
  return %0 : i64
}
func.func private @forward(%x: i64) -> i64 {
  %0 = func.call @square(%x) : (i64) -> i64 loc("a.py":2:0)
  return %0 : i64
}
qd.kernel @nested {
  %0 = qd.random
  %1 = func.call @forward(%0) : (i64) -> i64 loc("a.py":3:0)
  qd.yield %1 : i64
}

// -----

// A cycle stays, with what it calls inlined into it.
// CHECK-NOT: @leaf
// CHECK: func.func private @ping
// CHECK-NEXT: qd.print "leaf"
// CHECK-NEXT: call @pong
// CHECK: func.func private @pong
// CHECK-NEXT: call @ping
// CHECK: qd.kernel @cycle
// CHECK-NEXT: call @ping
func.func private @leaf() {
  qd.print "leaf"
  return
}
func.func private @ping() {
  func.call @leaf() : () -> ()
  func.call @pong() : () -> ()
  return
}
func.func private @pong() {
  func.call @ping() : () -> ()
  return
}
qd.kernel @cycle {
  func.call @ping() : () -> ()
}

// -----

func.func private @branches() {
  cf.br ^next
^next:
  return
}
qd.kernel @unstructured {
  // expected-error @below {{only a function of one block can be inlined}}
  func.call @branches() : () -> ()
}
