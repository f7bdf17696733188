// RUN: qd-opt %s --split-input-file --qd-make-math-portable | FileCheck %s

module attributes {qd.deterministic} {
  // CHECK-LABEL: @functions
  // CHECK-NOT:     math.{{exp|sin|fma|rsqrt}}
  // CHECK:         arith.truncf {{.*}} : f32 to f16
  // CHECK-NOT:     math.{{exp|sin|fma|rsqrt}}
  // CHECK:         %[[ROOT:.*]] = math.sqrt
  // CHECK:         arith.divf %{{.*}}, %[[ROOT]]
  // CHECK-NEXT:    math.exp %{{.*}} : f64
  func.func @functions(%x: f32, %half: f16, %double: f64) -> (f32, f16, f32, f64) {
    %0 = math.exp %x : f32
    %1 = math.sin %half : f16
    %2 = math.fma %x, %x, %0 : f32
    %3 = math.rsqrt %2 : f32
    %4 = math.exp %double : f64
    return %0, %1, %3, %4 : f32, f16, f32, f64
  }

  // CHECK-LABEL: @running_maximum
  // CHECK:         %[[START:.*]] = arith.addf %arg1
  // CHECK:         iter_args(%[[PEAK:.*]] = %[[START]])
  // CHECK:           %[[TERM:.*]] = arith.addf %arg2
  // CHECK-NEXT:      arith.maxnumf %[[PEAK]], %[[TERM]]
  func.func @running_maximum(%n: i32, %start: f32, %x: f32) -> f32 {
    %result = scf.for %i = %n to %n step %n iter_args(%peak = %start) -> f32 : i32 {
      %next = arith.maxnumf %peak, %x : f32
      scf.yield %next : f32
    }
    return %result : f32
  }
}

// -----

// CHECK-LABEL: @not_deterministic
// CHECK-NEXT:    math.exp
// CHECK-NEXT:    arith.maxnumf
func.func @not_deterministic(%x: f32) -> f32 {
  %0 = math.exp %x : f32
  %1 = arith.maxnumf %0, %x : f32
  return %1 : f32
}
