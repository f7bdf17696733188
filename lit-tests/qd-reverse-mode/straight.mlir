// RUN: qd-opt %s --qd-reverse-mode --qd-promote-variables --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=qd.store --implicit-check-not=qd.slot --implicit-check-not=math.exp

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>

// The gradient writes no array of the original and needs no tape. It replays the load and the condition, but not the
// exponential, which is detached and only added.
// CHECK-DAG: %[[X:.*]] = qd.get @x
// CHECK: qd.parallel (%[[I:.*]]: i32) {{.*}}block_dim = 64
// CHECK: %[[A:.*]] = qd.load %[[X]][%[[I]]
// CHECK: %[[POSITIVE:.*]] = arith.cmpf ogt, %[[A]]
// CHECK: scf.if %[[POSITIVE]]
// CHECK: %[[DY:.*]] = qd.get @dy
// CHECK: %[[SEED:.*]] = qd.atomic exchange %{{.*}}, %[[DY]][%[[I]]
// CHECK: %[[SLOPE:.*]] = math.cos %[[A]]
// CHECK: arith.mulf %[[SEED]], %[[SLOPE]]
// CHECK: %[[DX:.*]] = qd.get @dx
// CHECK: qd.atomic add %{{.*}}, %[[DX]][%[[I]]
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  %limit = arith.constant 0.0 : f32
  qd.parallel (%i: i32) = (%zero) to (%n) attributes {block_dim = 64} {
    %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
    %positive = arith.cmpf ogt, %a, %limit : f32
    scf.if %positive {
      %sine = math.sin %a : f32
      %power = math.exp %a : f32
      %constant = qd.detach %power : f32
      %sum = arith.addf %sine, %constant : f32
      qd.store %sum, %y[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}
