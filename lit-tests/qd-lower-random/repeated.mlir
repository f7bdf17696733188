// RUN: qd-opt %s --qd-lower-random | FileCheck %s

// A parallel loop that is repeated starts from a draw of the kernel's generator, and not from the launch's seed.
// CHECK:      qd.slot 2
// CHECK:      %[[STATE:.*]] = qd.local
// CHECK:      qd.repeat
// CHECK:        qd.store %{{.*}}, %[[STATE]]
// CHECK:        qd.parallel
// CHECK-NOT:      qd.slot
// CHECK-NOT:      qd.random
qd.param @n slot 3 : i32
qd.param @again slot 4 : i1
qd.kernel @rounds {
  %n = qd.get @n : i32
  %again = qd.get @again : i1
  qd.repeat {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %bits = "qd.random"() : () -> i64
    }
    qd.yield %again : i1
  }
}
