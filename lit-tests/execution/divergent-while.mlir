// Lanes leave a loop at different times, and each keeps the count that it had then.
//
// RUN: %execute %s | FileCheck %s

// The steps of the Collatz sequences from 1 to 99: their sum weighted by the start, and the most.
// CHECK: steps 189604 118{{$}}
qd.kernel @k {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c100 = arith.constant 100 : i32
  %total = qd.local : !qd.local<i32>
  %most = qd.local : !qd.local<i32>
  // expected-remark @below {{vectorised with 8 lanes}}
  qd.parallel (%i: i32) = (%c1) to (%c100) {
    %n = qd.local : !qd.local<i32>
    %steps = qd.local : !qd.local<i32>
    qd.store %i, %n[] : !qd.local<i32>
    qd.while {
      %now = qd.load %n[] : !qd.local<i32>
      %more = arith.cmpi ne, %now, %c1 : i32
      qd.yield %more : i1
    } do {
      %now = qd.load %n[] : !qd.local<i32>
      %odd = arith.trunci %now : i32 to i1
      scf.if %odd {
        %0 = qd.atomic mul %c3, %n[] : !qd.local<i32>
        %1 = qd.atomic add %c1, %n[] : !qd.local<i32>
      } else {
        %half = arith.shrui %now, %c1 : i32
        qd.store %half, %n[] : !qd.local<i32>
      }
      %2 = qd.atomic add %c1, %steps[] : !qd.local<i32>
    }
    %count = qd.load %steps[] : !qd.local<i32>
    %weighted = arith.muli %count, %i : i32
    %3 = qd.atomic add %weighted, %total[] : !qd.local<i32>
    %4 = qd.atomic max %count, %most[] : !qd.local<i32>
  }
  %5 = qd.load %total[] : !qd.local<i32>
  %6 = qd.load %most[] : !qd.local<i32>
  qd.print "steps" (%5, %6 : i32, i32)
}
