// Each block of a loop has its own shared memory, so none exists outside the loop.
//
// RUN: qd-opt %s --qd-place-threads --verify-diagnostics

qd.kernel @k {
  %n = arith.constant 4 : i32
  // expected-error @+1 {{a shared array must be made inside the parallel loop that uses it}}
  %tile = qd.shared : !qd.local<4xi32>
  qd.parallel (%i: i32) = (%n) to (%n) {
    qd.store %i, %tile[%i : i32] : !qd.local<4xi32>
  }
}
