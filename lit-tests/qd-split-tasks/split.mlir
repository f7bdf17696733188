// RUN: qd-opt %s --qd-split-tasks --split-input-file --verify-diagnostics | FileCheck %s

// Parameters are computed again, and need neither a serial task nor scratch memory.
// CHECK-LABEL: qd.kernel @repeated {
// CHECK-NEXT: qd.task {
// CHECK-NEXT:   qd.get @n
// CHECK-NEXT:   qd.parallel
// CHECK:      qd.task {
// CHECK-NEXT:   qd.get @n
// CHECK-NEXT:   qd.parallel
// CHECK-NOT:  qd.task
qd.param @n slot 3 : i32
qd.kernel @repeated {
  %n = qd.get @n : i32
  qd.parallel (%i: i32) = (%n) to (%n) {
  }
  qd.parallel (%i: i32) = (%n) to (%n) {
  }
}

// -----

// The result comes first in scratch memory, then the shared variable, then the bound, which is read only once.
// CHECK-LABEL: qd.kernel @shared scratch 24 {
// CHECK-NEXT: qd.task {
// CHECK:        %[[OWN:.*]] = qd.local : !qd.local<i32>
// CHECK-NEXT:   %[[N:.*]] = qd.load %[[OWN]]
// CHECK-NEXT:   %[[SPILL:.*]] = qd.scratch 16
// CHECK-NEXT:   qd.store %[[N]], %[[SPILL]]
// CHECK:      qd.task {
// CHECK-NEXT:   qd.scratch 16
// CHECK-NEXT:   %[[BOUND:.*]] = qd.load
// CHECK-NEXT:   %[[SUM:.*]] = qd.scratch 8
// CHECK-NEXT:   qd.parallel {{.*}} to (%[[BOUND]])
// CHECK-NEXT:     qd.atomic add %{{.*}}, %[[SUM]]
// CHECK:      qd.task {
// CHECK:        %[[RESULT:.*]] = qd.scratch 0
// CHECK:        qd.store %{{.*}}, %[[RESULT]]
qd.kernel @shared {
  %sum = qd.local : !qd.local<i32>
  %own = qd.local : !qd.local<i32>
  %n = qd.load %own[] : !qd.local<i32>
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic add %i, %sum[] : !qd.local<i32>
  }
  %1 = qd.load %sum[] : !qd.local<i32>
  qd.yield %1 : i32
}

// -----

func.func @in_a_function(%n: i32) {
  // expected-error @below {{a parallel loop must be at the top level of a kernel}}
  qd.parallel (%i: i32) = (%n) to (%n) {
  }
  return
}

// -----

qd.kernel @early_results {
  %n = arith.constant 1 : i32
  // expected-error @below {{a parallel loop gets results only once it is in a task}}
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [add] -> i32 {
    qd.yield %i : i32
  }
}
