// Strided, reversed and gathered accesses, under a branch that also guards a division.
//
// RUN: %execute %s | FileCheck %s

// CHECK: total 228437{{$}}
qd.kernel @k {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %c5 = arith.constant 5 : i32
  %c7 = arith.constant 7 : i32
  %c44 = arith.constant 44 : i32
  %c45 = arith.constant 45 : i32
  %c127 = arith.constant 127 : i32
  %a = qd.local : !qd.local<45x3xi32>
  %b = qd.local : !qd.local<45xi32>
  %total = qd.local : !qd.local<i32>
  // expected-remark @below {{vectorised with 8 lanes}}
  qd.parallel (%i: i32) = (%c0) to (%c45) {
    %square = arith.muli %i, %i : i32
    qd.store %square, %a[%i, %c1 : i32, i32] : !qd.local<45x3xi32>
  }
  // expected-remark @below {{vectorised with 8 lanes}}
  qd.parallel (%i: i32) = (%c0) to (%c45) {
    %divisor = arith.remui %i, %c5 : i32
    %safe = arith.cmpi ne, %divisor, %c0 : i32
    scf.if %safe {
      %own = qd.load %a[%i, %c1 : i32, i32] : !qd.local<45x3xi32>
      %previous = arith.subi %i, %c1 : i32
      %before = qd.load %a[%previous, %c1 : i32, i32] : !qd.local<45x3xi32>
      %flat = arith.andi %own, %c127 : i32
      %row = arith.divui %flat, %c3 : i32
      %column = arith.remui %flat, %c3 : i32
      %far = qd.load %a[%row, %column : i32, i32] : !qd.local<45x3xi32>
      %sum = qd.local : !qd.local<i32>
      qd.store %far, %sum[] : !qd.local<i32>
      qd.for %j: i32 = %c0 to %c45 {
        %counts = arith.cmpi slt, %j, %c7 : i32
        %amount = arith.select %counts, %own, %c0 : i32
        %0 = qd.atomic add %amount, %sum[] : !qd.local<i32>
      }
      %1 = qd.load %sum[] : !qd.local<i32>
      %2 = arith.remsi %1, %divisor : i32
      %3 = arith.addi %2, %before : i32
      %mirror = arith.subi %c44, %i : i32
      qd.store %3, %b[%mirror : i32] : !qd.local<45xi32>
    }
  }
  // expected-remark @below {{vectorised with 8 lanes}}
  qd.for %i: i32 = %c0 to %c45 {
    %4 = qd.load %b[%i : i32] : !qd.local<45xi32>
    %5 = arith.muli %4, %i : i32
    %6 = qd.atomic add %5, %total[] : !qd.local<i32>
  }
  %7 = qd.load %total[] : !qd.local<i32>
  qd.print "total" (%7 : i32)
}
