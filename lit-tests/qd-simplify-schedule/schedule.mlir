// RUN: qd-opt %s --qd-simplify-schedule | FileCheck %s
// RUN: qd-opt %s --qd-simplify-schedule=sequential=true | FileCheck %s --check-prefix=SEQUENTIAL

// SEQUENTIAL-NOT: qd.concurrent
// SEQUENTIAL:     qd.repeat
// SEQUENTIAL-NOT: qd.concurrent

// CHECK-LABEL: @serial
// CHECK:         scf.while
// CHECK-NEXT:      qd.print "first"
// CHECK-NEXT:      qd.print "second"
// CHECK-NEXT:      scf.condition(%false)
qd.kernel @serial {
  %false = arith.constant false
  qd.repeat {
    qd.concurrent {
      qd.print "first"
    }, {
      qd.print "second"
    }
    qd.yield %false : i1
  }
}

// CHECK-LABEL: @with_loops
// CHECK:         qd.repeat {
// CHECK-NEXT:      qd.concurrent {
qd.kernel @with_loops {
  %n = arith.constant 4 : i32
  %false = arith.constant false
  qd.repeat {
    qd.concurrent {
      qd.parallel (%i: i32) = (%n) to (%n) {
      }
    }, {
      qd.print "beside"
    }
    qd.yield %false : i1
  }
}

// The branches would share the kernel's random state.
// CHECK-LABEL: @random
// CHECK-NOT:     qd.concurrent
qd.kernel @random {
  %n = arith.constant 4 : i32
  qd.concurrent {
    qd.parallel (%i: i32) = (%n) to (%n) {
    }
  }, {
    %bits = qd.random
  }
}
