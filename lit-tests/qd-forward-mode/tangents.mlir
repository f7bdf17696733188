// RUN: qd-opt %s --qd-forward-mode --qd-promote-variables --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=qd.stop_grad --implicit-check-not=qd.detach

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>

// CHECK-LABEL: qd.kernel @carried
// CHECK: %[[A:.*]] = qd.load
// CHECK: %[[DX:.*]] = qd.get @dx
// CHECK: %[[DA:.*]] = qd.load %[[DX]]
// CHECK: %[[END:.*]]:{{[0-9]}} = scf.for {{.*}} iter_args(%[[VALUE:[a-z0-9]*]] = %[[A]], %[[TANGENT:[a-z0-9]*]] = %[[DA]]
// CHECK: %[[SLOPE:.*]] = math.cos %[[VALUE]]
// CHECK: arith.mulf %[[TANGENT]], %[[SLOPE]]
// CHECK: qd.store %[[END]]#0
// CHECK: %[[DY:.*]] = qd.get @dy
// CHECK: qd.store %[[END]]#{{[12]}}, %[[DY]]
qd.kernel @carried {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  %start = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  %end = scf.for %k = %zero to %n step %one iter_args(%value = %start) -> f32 : i32 {
    %next = math.sin %value : f32
    scf.yield %next : f32
  }
  qd.store %end, %y[%zero : i32] : !qd.ndarray<?xf32>
}

// A store of a constant clears the tangent.
// CHECK-LABEL: qd.kernel @stopped
// CHECK: %[[NONE:.*]] = arith.constant 0.0{{.*}} : f32
// CHECK: %[[DY:.*]] = qd.get @dy
// CHECK: qd.store %[[NONE]], %[[DY]]
qd.kernel @stopped {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  qd.stop_grad %x : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  qd.store %a, %y[%zero : i32] : !qd.ndarray<?xf32>
}
