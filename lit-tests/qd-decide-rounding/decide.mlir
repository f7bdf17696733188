// RUN: qd-opt %s --split-input-file --qd-decide-rounding | FileCheck %s --implicit-check-not=fast

// CHECK: module attributes {qd.fast_math, qd.target = #qd.cpu<fma = true>}
module attributes {qd.target = #qd.cpu<fma = true>} {
  // CHECK-LABEL: @fused
  // CHECK-NEXT: %[[SUM:.*]] = math.fma %arg0, %arg1, %arg2
  // CHECK-NEXT: %[[MINUS:.*]] = arith.negf %[[SUM]]
  // CHECK-NEXT: math.fma %[[MINUS]], %[[SUM]], %arg2
  func.func @fused(%a: f32, %b: f32, %c: f32) -> f32 {
    %0 = arith.mulf %a, %b fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %1 = arith.addf %0, %c fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %2 = arith.mulf %1, %1 fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %3 = arith.subf %c, %2 fastmath<reassoc,nsz,arcp,contract,afn> : f32
    return %3 : f32
  }

  // CHECK-LABEL: @may_cancel
  // CHECK-NOT: math.fma
  func.func @may_cancel(%a: f32, %b: f32) -> (f32, f32) {
    %0 = arith.mulf %a, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %1 = arith.mulf %b, %b fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %difference = arith.subf %0, %1 fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %minus = arith.negf %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %2 = arith.mulf %a, %b fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %3 = arith.mulf %minus, %b fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %sum = arith.addf %2, %3 fastmath<reassoc,nsz,arcp,contract,afn> : f32
    return %difference, %sum : f32, f32
  }

  // CHECK-LABEL: @used_twice_or_strict_or_half
  // CHECK-NOT: math.fma
  func.func @used_twice_or_strict_or_half(%a: f32, %h: f16) -> (f32, f32, f32, f16) {
    %0 = arith.mulf %a, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %1 = arith.addf %0, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %2 = arith.mulf %1, %a : f32
    %3 = arith.addf %2, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %4 = arith.mulf %h, %h fastmath<reassoc,nsz,arcp,contract,afn> : f16
    %5 = arith.addf %4, %h fastmath<reassoc,nsz,arcp,contract,afn> : f16
    return %0, %1, %3, %5 : f32, f32, f32, f16
  }

  // CHECK-LABEL: @quotients
  // CHECK: %[[QUARTER:.*]] = arith.constant 2.5{{0*}}e-01
  // CHECK-NEXT: arith.mulf %arg0, %[[QUARTER]]
  // CHECK-NEXT: arith.divf {{.*}} fastmath<afn>
  // CHECK-NEXT: qd.atomic add
  func.func @quotients(%a: f32, %sum: !qd.ndarray<f32>) {
    %four = arith.constant 4.0 : f32
    %three = arith.constant 3.0 : f32
    %0 = arith.divf %a, %four fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %1 = arith.divf %0, %three fastmath<reassoc,nsz,arcp,contract,afn> : f32
    %2 = qd.atomic add %1, %sum[] fast : !qd.ndarray<f32>
    return
  }
}

// -----

// CHECK: module attributes {qd.fast_math}
// CHECK-LABEL: @target_without_fma
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
func.func @target_without_fma(%a: f32) -> f32 {
  %0 = arith.mulf %a, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
  %1 = arith.addf %0, %a fastmath<reassoc,nsz,arcp,contract,afn> : f32
  return %1 : f32
}
