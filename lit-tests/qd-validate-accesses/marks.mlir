// RUN: qd-opt %s --qd-validate-accesses | FileCheck %s

qd.param @x slot 3 shadow @marks : !qd.ndarray<?xf32>
qd.param @marks slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 : !qd.ndarray<?xf32>

// A read marks its element, a write checks it, and an array without a shadow is left alone.
// CHECK: %[[MARKS:.*]] = qd.get @marks
// CHECK: qd.store %{{.*}}, %[[MARKS]][%c0_i32
// CHECK-NEXT: %[[A:.*]] = qd.load
// CHECK-NEXT: qd.store %[[A]]
// CHECK: %[[MARK:.*]] = qd.load %{{.*}}[%c1_i32
// CHECK: %[[UNREAD:.*]] = arith.cmpf oeq, %[[MARK]]
// CHECK-NEXT: qd.assert %[[UNREAD]], "{{.*}}global data access rule
// CHECK-NEXT: qd.atomic add %[[A]]
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  qd.store %a, %y[%zero : i32] : !qd.ndarray<?xf32>
  %old = qd.atomic add %a, %x[%one : i32] : !qd.ndarray<?xf32>
}

// CHECK-LABEL: qd.kernel @repeated
// CHECK: qd.repeat
// CHECK: qd.parallel
// CHECK: qd.assert {{.*}}global data access rule
// CHECK-NEXT: qd.store
qd.kernel @repeated {
  %n = qd.slot 9 : i32
  %a = qd.slot 10 : f32
  %again = qd.slot 11 : i1
  %x = qd.get @x : !qd.ndarray<?xf32>
  qd.repeat {
    qd.parallel (%i: i32) = (%n) to (%n) {
      qd.store %a, %x[%i : i32] : !qd.ndarray<?xf32>
    }
    qd.yield %again : i1
  }
}
