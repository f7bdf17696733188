// RUN: qd-opt %s -o %t.before
// RUN: qd-opt %s --qd-vectorise --verify-diagnostics | diff %t.before -

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  func.func @declined(%n: i32, %c: i1, %x: !qd.buffer<?xi32>) {
    // expected-remark @below {{not vectorised: it has several dimensions}}
    qd.parallel (%i: i32, %j: i32) = (%n, %n) to (%n, %n) {
    }
    // expected-remark @below {{it prints}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.print "hello"
    }
    // expected-remark @below {{it has checks}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.assert %c, "failed"
    }
    // expected-remark @below {{it calls a recursive function}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      func.call @declined(%i, %c, %x) : (i32, i1, !qd.buffer<?xi32>) -> ()
    }
    // expected-remark @below {{it may wait for another iteration}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.volatile_load %x[%i : i32] : !qd.buffer<?xi32>
    }
    // expected-remark @below {{it may wait for another iteration}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      scf.while : () -> () {
        %holder = qd.compare_swap %n, %i, %x[%n : i32] : !qd.buffer<?xi32>
        %locked = arith.cmpi ne, %holder, %n : i32
        scf.condition(%locked)
      } do {
        scf.yield
      }
    }
    // expected-remark @below {{it has a large variable}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.local : !qd.buffer<1000xi32>
    }
    // expected-remark @below {{it computes a value that is not a number}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      %odd = arith.trunci %i : i32 to i1
      %0 = arith.select %odd, %x, %x : !qd.buffer<?xi32>
    }
    // expected-remark @below {{it holds a qd.random}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.random
    }
    // expected-remark @below {{lanes would be about 0.}}
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.atomic add %i, %x[%n : i32] : !qd.buffer<?xi32>
    }
    // expected-remark @below {{lanes would be about 0.}}
    qd.parallel (%i: i32) = (%n) to (%n) attributes {max_trips = 1} {
      qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
    }
    return
  }
}
