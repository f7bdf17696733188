// `continue`, and a `break` out of two loops whose bounds differ between lanes.
//
// RUN: %execute %s | FileCheck %s

// CHECK: total 3198726{{$}}
qd.kernel @k {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %c50 = arith.constant 50 : i32
  %c200 = arith.constant 200 : i32
  %total = qd.local : !qd.local<i32>
  // expected-remark @below {{vectorised with 8 lanes}}
  qd.parallel (%i: i32) = (%c0) to (%c50) {
    qd.for %j: i32 = %c0 to %i {
      %rest = arith.remsi %j, %c3 : i32
      %skip = arith.cmpi eq, %rest, %c0 : i32
      scf.if %skip {
        qd.continue
      }
      qd.for %k: i32 = %j to %i {
        %product = arith.muli %j, %k : i32
        %large = arith.cmpi sgt, %product, %c200 : i32
        scf.if %large {
          qd.break depth 2
        }
        %term = arith.muli %k, %i : i32
        %0 = qd.atomic add %term, %total[] : !qd.local<i32>
      }
    }
  }
  %1 = qd.load %total[] : !qd.local<i32>
  qd.print "total" (%1 : i32)
}
