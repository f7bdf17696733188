// RUN: qd-opt %s --qd-vectorise 2>&1 | FileCheck %s --check-prefix=DEFAULT
// DEFAULT: remark: vectorised with 8 lanes
// RUN: qd-opt %s --qd-vectorise=min-gain=9 2>&1 | FileCheck %s --check-prefix=DEMANDING
// DEMANDING: remark: not vectorised: 8 lanes would be about {{[0-8]\.[0-9]}} times as fast
// RUN: not qd-opt %s --qd-vectorise=min-gain=much 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: error: 'much' is no value for the option min-gain

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  func.func @fill(%x: !qd.buffer<?xi32>, %first: i32, %end: i32) {
    qd.parallel (%i: i32) = (%first) to (%end) {
      qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
    }
    return
  }
}
