// Each lane has its own copy of a table, which starts as zeros.
//
// RUN: %execute %s | FileCheck %s

// CHECK: total 798347{{$}}
qd.kernel @k {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c45 = arith.constant 45 : i32
  %total = qd.local : !qd.local<i32>
  // expected-remark @below {{vectorised with 8 lanes}}
  qd.parallel (%i: i32) = (%c0) to (%c45) {
    %table = qd.local : !qd.local<4xi32>
    qd.for %j: i32 = %c0 to %c45 {
      %product = arith.muli %i, %j : i32
      %bin = arith.andi %product, %c3 : i32
      %counts = arith.cmpi slt, %j, %i : i32
      %amount = arith.select %counts, %j, %c0 : i32
      qd.for %at: i32 = %c0 to %c45 {
        %hit = arith.cmpi eq, %at, %bin : i32
        scf.if %hit {
          %0 = qd.atomic add %amount, %table[%at : i32] : !qd.local<4xi32>
        }
      }
    }
    %own = arith.andi %i, %c3 : i32
    %second = qd.load %table[%c1 : i32] : !qd.local<4xi32>
    %picked = qd.load %table[%own : i32] : !qd.local<4xi32>
    %1 = arith.muli %picked, %c3 : i32
    %2 = arith.addi %1, %second : i32
    %3 = arith.muli %2, %i : i32
    %4 = qd.atomic add %3, %total[] : !qd.local<i32>
  }
  %5 = qd.load %total[] : !qd.local<i32>
  qd.print "total" (%5 : i32)
}
