// RUN: qd-opt %s --qd-narrow-to-half | FileCheck %s

// CHECK-LABEL: @from_double
// CHECK: arith.ori
// CHECK: %[[ODD:.*]] = arith.bitcast
// CHECK-NEXT: %[[SINGLE:.*]] = arith.truncf %[[ODD]] : f64 to f32
// CHECK-NEXT: arith.truncf %[[SINGLE]] : f32 to f16
func.func @from_double(%x: f64) -> f16 {
  %0 = arith.truncf %x : f64 to f16
  return %0 : f16
}

// CHECK-LABEL: @one_step
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: arith.truncf
// CHECK-NEXT: return
func.func @one_step(%x: f64) -> f16 {
  %0 = arith.truncf %x : f64 to f32
  %1 = arith.truncf %0 : f32 to f16
  return %1 : f16
}
