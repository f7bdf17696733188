// RUN: qd-opt %s --qd-forward-mode | FileCheck %s

// The loop stays, and a variable that lives from round to round gets a second for its tangent.
// CHECK:      %[[VALUE:.*]] = qd.local
// CHECK-NEXT: %[[TANGENT:.*]] = qd.local
// CHECK:      qd.repeat
// CHECK:        qd.parallel
// CHECK:          %[[A:.*]] = qd.load
// CHECK-NEXT:     %[[DX:.*]] = qd.get @dx
// CHECK-NEXT:     %[[DA:.*]] = qd.load %[[DX]]
// CHECK-NEXT:     qd.atomic add %[[A]], %[[VALUE]][]
// CHECK-NEXT:     qd.atomic add %[[DA]], %[[TANGENT]][]
// CHECK:        qd.yield %{{.*}} : i1
// CHECK:      %[[TOTAL:.*]] = qd.load %[[TANGENT]][]
// CHECK:      %[[DY:.*]] = qd.get @dy
// CHECK-NEXT: qd.store %[[TOTAL]], %[[DY]]
qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.slot 11 : i32
  %again = qd.slot 12 : i1
  %sum = qd.local : !qd.local<f32>
  qd.repeat {
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %old = qd.atomic add %a, %sum[] : !qd.local<f32>
    }
    qd.yield %again : i1
  }
  %total = qd.load %sum[] : !qd.local<f32>
  qd.store %total, %y[%zero : i32] : !qd.ndarray<?xf32>
}
