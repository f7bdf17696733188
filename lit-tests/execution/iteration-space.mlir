// Every point of an iteration space is visited once, wherever the ranges of the workers fall, and none of an empty one.
//
// RUN: %execute %s | FileCheck %s

// The sum of (10000 i + 100 j + k)², and the number of points.
// CHECK: visited 20803385020 132{{$}}
qd.kernel @k {
  %minus = arith.constant -1 : i64
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %c3 = arith.constant 3 : i64
  %c13 = arith.constant 13 : i64
  %c100 = arith.constant 100 : i64
  %total = qd.local : !qd.local<i64>
  %points = qd.local : !qd.local<i64>
  // expected-remark @below {{vectorised with 4 lanes}}
  qd.parallel (%i: i64, %j: i64, %k: i64) = (%minus, %c2, %c0) to (%c3, %c13, %c3) {
    %0 = arith.muli %i, %c100 : i64
    %1 = arith.addi %0, %j : i64
    %2 = arith.muli %1, %c100 : i64
    %3 = arith.addi %2, %k : i64
    %square = arith.muli %3, %3 : i64
    %4 = qd.atomic add %square, %total[] : !qd.local<i64>
    %5 = qd.atomic add %c1, %points[] : !qd.local<i64>
  }
  %count = qd.load %points[] : !qd.local<i64>
  // expected-remark @below {{it has checks}}
  qd.parallel (%i: i64, %j: i64) = (%c0, %count) to (%c13, %c3) {
    %never = arith.constant false
    qd.assert %never, "an empty one has no points"
  }
  %6 = qd.load %total[] : !qd.local<i64>
  qd.print "visited" (%6, %count : i64, i64)
}
