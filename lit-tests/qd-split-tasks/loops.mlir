// RUN: qd-opt %s --qd-split-tasks --split-input-file --verify-diagnostics | FileCheck %s

// Tasks 1 to 3 are repeated while word 1 of the scratch memory is set. Word 0 is what the loop carries.
// CHECK:       module attributes {qd.repeats = array<i64: 1, 3, 1>}
// CHECK-LABEL: qd.kernel @carries
// CHECK:       qd.task {
// CHECK:         qd.scratch 0
// CHECK:       qd.task {
// The variable is zero again in each round.
// CHECK:         %[[ZERO:.*]] = arith.constant 0 : i32
// CHECK:         qd.load
// CHECK:         qd.store %[[ZERO]]
// CHECK:       qd.task {
// CHECK:         qd.parallel
// CHECK:       qd.task {
// CHECK:         %[[FLAG:.*]] = qd.scratch 8
// CHECK:         scf.if
// CHECK:         qd.store %{{.*}}, %[[FLAG]]
// CHECK-NOT:   qd.task
qd.param @n slot 3 : i32
qd.kernel @carries {
  %n = qd.get @n : i32
  %last = scf.while (%end = %n) : (i32) -> i32 {
    %sum = qd.local : !qd.local<i32>
    qd.parallel (%i: i32) = (%n) to (%end) {
      qd.store %i, %sum[] : !qd.local<i32>
    }
    %next = qd.load %sum[] : !qd.local<i32>
    %again = arith.cmpi ne, %next, %n : i32
    scf.condition(%again) %next : i32
  } do {
  ^bb0(%next: i32):
    scf.yield %next : i32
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
