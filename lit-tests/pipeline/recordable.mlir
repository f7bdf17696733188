// Random numbers become arithmetic on the seed, which a gradient can repeat.

// RUN: qd-opt %s --qd-stage-recordable | FileCheck %s --implicit-check-not=qd.random --implicit-check-not=qd.local
// CHECK: qd.slot 2 : i64
// CHECK: qd.store

qd.param @x slot 3 : !qd.ndarray<?xi64>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xi64>
  %n = qd.extent %x[0] : !qd.ndarray<?xi64>
  qd.parallel (%i: i32) = (%zero) to (%n) {
    %bits = qd.random
    qd.store %bits, %x[%i : i32] : !qd.ndarray<?xi64>
  }
}
