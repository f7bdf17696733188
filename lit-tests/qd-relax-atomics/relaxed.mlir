// RUN: qd-opt %s --qd-relax-atomics | FileCheck %s --implicit-check-not=qd.atomic --implicit-check-not=qd.compare_swap

qd.param @x slot 3 : !qd.ndarray<?x?xi32>
qd.param @y slot 6 : !qd.ndarray<?xi32>

qd.kernel @k {
  // A serial task has one worker.
  // CHECK: qd.task {
  // CHECK: %[[OLD:.*]] = qd.load
  // CHECK-NEXT: %[[SAME:.*]] = arith.cmpi eq, %[[OLD]]
  // CHECK-NEXT: %[[NEW:.*]] = arith.select %[[SAME]], %{{.*}}, %[[OLD]]
  // CHECK-NEXT: qd.store %[[NEW]]
  // CHECK-NEXT: qd.print "was"(%[[OLD]]
  qd.task {
    %n = arith.constant 1 : i32
    %y = qd.get @y : !qd.ndarray<?xi32>
    %0 = qd.compare_swap %n, %n, %y[%n : i32] : !qd.ndarray<?xi32>
    qd.print "was" (%0 : i32)
  }

  // An iteration owns its row.
  // CHECK: qd.task {
  // CHECK: arith.maxsi
  qd.task {
    %n = arith.constant 8 : i32
    %x = qd.get @x : !qd.ndarray<?x?xi32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.atomic max %n, %x[%i, %n : i32, i32] : !qd.ndarray<?x?xi32>
    }
  }

  // It owns an element only if the other array that is written does not overlap, which the launch checks.
  // CHECK: qd.task disjoint {
  qd.task {
    %n = arith.constant 8 : i32
    %x = qd.get @x : !qd.ndarray<?x?xi32>
    %y = qd.get @y : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%n) to (%n) {
      %0 = qd.atomic add %n, %y[%i : i32] : !qd.ndarray<?xi32>
      qd.store %0, %x[%0, %0 : i32, i32] : !qd.ndarray<?x?xi32>
    }
  }
}
