// Lanes that update one place all count, and each sees a different old value. Random draws do not depend on lanes.
//
// RUN: %execute %s | FileCheck %s

// 100 tickets, numbered from 0, add up to 4950. Of 6400 coin tosses, about half are heads.
// CHECK: counts 100 4950 {{3[12][0-9][0-9]$}}
qd.kernel @k {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %c100 = arith.constant 100 : i32
  %next = qd.local : !qd.local<i32>
  %sum = qd.local : !qd.local<i32>
  %heads = qd.local : !qd.local<i64>
  // expected-remark @below {{vectorised with 4 lanes}}
  qd.parallel (%i: i32) = (%c0) to (%c100) {
    %ticket = qd.atomic add %c1, %next[] : !qd.local<i32>
    %0 = qd.atomic add %ticket, %sum[] : !qd.local<i32>
    qd.for %toss: i32 = %c0 to %c64 {
      %bits = qd.random
      %one = arith.constant 1 : i64
      %coin = arith.andi %bits, %one : i64
      %1 = qd.atomic add %coin, %heads[] : !qd.local<i64>
    }
  }
  %2 = qd.load %next[] : !qd.local<i32>
  %3 = qd.load %sum[] : !qd.local<i32>
  %4 = qd.load %heads[] : !qd.local<i64>
  qd.print "counts" (%2, %3, %4 : i32, i32, i64)
}
