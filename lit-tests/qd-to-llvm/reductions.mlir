// RUN: qd-opt %s --qd-to-llvm | FileCheck %s

// A sum that may take any order gets a fixed one, with no flag left for LLVM.
// CHECK-LABEL: @any_order
// CHECK:       %[[LOW:.*]] = llvm.shufflevector %arg{{.*}} [0, 1]
// CHECK:       %[[HIGH:.*]] = llvm.shufflevector %arg{{.*}} [2, 3]
// CHECK:       arith.addf %[[LOW]], %[[HIGH]] : vector<2xf32>
// CHECK:       arith.addf %{{.*}}, %{{.*}} : vector<1xf32>
// CHECK-NOT:   vector.reduction
func.func @any_order(%lanes: vector<4xf32>) -> f32 {
  %0 = vector.reduction <add>, %lanes fastmath<reassoc> : vector<4xf32> into f32
  return %0 : f32
}

// CHECK-LABEL: @in_order
// CHECK:       vector.reduction <add>
func.func @in_order(%lanes: vector<4xf32>) -> f32 {
  %0 = vector.reduction <add>, %lanes : vector<4xf32> into f32
  return %0 : f32
}
