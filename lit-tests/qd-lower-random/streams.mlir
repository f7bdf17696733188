// RUN: qd-opt %s --qd-lower-random --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=qd.random

// An iteration seeds one state from its index, and each draw advances it. Nothing is shared with the kernel.
// CHECK-LABEL: qd.kernel @iterations
// CHECK-NEXT: arith.constant
// CHECK-NEXT: qd.parallel (%[[I:.*]]: i32)
// CHECK: qd.slot 2 : i64
// CHECK: arith.extsi %[[I]]
// CHECK: %[[STATE:.*]] = qd.local : !qd.local<i64>
// CHECK-COUNT-3: qd.store %{{.*}}, %[[STATE]][]
qd.kernel @iterations {
  %n = arith.constant 4 : i32
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.random
    %1 = qd.random
  }
}

// -----

// A function draws from its caller's state.
// CHECK-LABEL: @draw(%arg0: !qd.local<i64>) -> i64
// CHECK-NEXT: qd.load %arg0[]
// CHECK: qd.kernel @caller
// CHECK: %[[STATE:.*]] = qd.local
// CHECK: call @draw(%[[STATE]])
func.func private @draw() -> i64 {
  %0 = qd.random
  return %0 : i64
}
qd.kernel @caller {
  %0 = func.call @draw() : () -> i64
}

// -----

// CHECK-LABEL: @no_draws()
// CHECK-NOT: qd.slot
func.func private @no_draws() {
  return
}
qd.kernel @caller {
  func.call @no_draws() : () -> ()
}

// -----

// expected-error @below {{random numbers need a kernel or a function}}
%0 = qd.random
