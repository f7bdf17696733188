// RUN: qd-opt %s --qd-outline-parts=limit=8 | FileCheck %s --check-prefix=WHOLE
// RUN: qd-opt %s --qd-outline-parts=limit=2 | FileCheck %s --check-prefix=CUT

// A loop that fits in a part has no call in it.
// WHOLE:      scf.for
// WHOLE-NOT:  call
// WHOLE:      scf.yield

// Otherwise each iteration stores what the loop carries, and calls a part of its body.
// CUT:        scf.for {{.*}} iter_args(%[[POWER:.*]] = %
// CUT:        llvm.store %[[POWER]]
// CUT:        call @power.0.part.0
// CUT:        scf.yield
func.func @power.0(%begin: i64, %end: i64) {
  %one = arith.constant 1 : i64
  %power = scf.for %i = %begin to %end step %one iter_args(%so_far = %one) -> i64 : i64 {
    %0 = arith.muli %so_far, %end : i64
    %1 = arith.muli %0, %end : i64
    %2 = arith.muli %1, %end : i64
    scf.yield %2 : i64
  }
  qd.print "power" (%power : i64)
  return
}
qd.kernel @power {
  qd.dispatch @power.0
}
