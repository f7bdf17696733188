// RUN: qd-opt %s --qd-split-tasks --split-input-file --verify-diagnostics | FileCheck %s

// A variable of the body is zero again in each round, and one from outside it carries over.
// CHECK-LABEL: qd.kernel @carries scratch 24
// CHECK:       qd.repeat while scratch 0 {
// CHECK-NEXT:    qd.task {
// CHECK-DAG:       %[[SUM:.*]] = qd.scratch 16
// CHECK-DAG:       %[[ZERO:.*]] = arith.constant 0 : i32
// CHECK:           qd.store %[[ZERO]], %[[SUM]]
// CHECK:         qd.task {
// CHECK:           qd.parallel
// CHECK:         qd.task {
// CHECK-DAG:       qd.scratch 8
// CHECK-DAG:       qd.scratch 0
// CHECK-NOT:   qd.task
qd.param @n slot 3 : i32
qd.kernel @carries {
  %n = qd.get @n : i32
  %last = qd.local : !qd.local<i32>
  qd.repeat {
    %sum = qd.local : !qd.local<i32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.store %i, %sum[] : !qd.local<i32>
    }
    %next = qd.load %sum[] : !qd.local<i32>
    %before = qd.load %last[] : !qd.local<i32>
    qd.store %next, %last[] : !qd.local<i32>
    %again = arith.cmpi ne, %next, %before : i32
    qd.yield %again : i1
  }
}

// -----

qd.param @n slot 3 : i32
qd.param @again slot 4 : i1
qd.kernel @after_the_test {
  %n = qd.get @n : i32
  %again = qd.get @again : i1
  scf.while : () -> () {
    scf.condition(%again)
  } do {
    // expected-error @below {{a parallel loop must be at the top level of a kernel}}
    qd.parallel (%i: i32) = (%n) to (%n) {
    }
    scf.yield
  }
}
