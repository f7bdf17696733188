// RUN: qd-opt %s --split-input-file --qd-to-llvm | FileCheck %s

module attributes {qd.target = #qd.cpu<cheap_masks = true>} {
// CHECK-LABEL: @all_lanes_need_no_mask
// CHECK: llvm.load %{{.*}} {alignment = 4 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK: llvm.intr.masked.store
func.func @all_lanes_need_no_mask(%x: !qd.buffer<?xf32>, %i: i32, %some: vector<4xi1>) {
  %all = arith.constant dense<true> : vector<4xi1>
  %0 = qd.masked_load %x[%i : i32] stride 1 if %all : !qd.buffer<?xf32>, vector<4xf32>
  qd.masked_store %0, %x[%i : i32] stride 1 if %some : !qd.buffer<?xf32>, vector<4xf32>
  return
}

// The elements between the lanes are masked off, even when all lanes are active.
// CHECK-LABEL: @interleaved
// CHECK: %[[SPREAD:.*]] = llvm.shufflevector {{.*}} [0, 4, 1, 4, 2, 4, 3, 4] : vector<4xi1>
// CHECK: %[[LOADED:.*]] = llvm.intr.masked.load %{{.*}}, %[[SPREAD]] {{.*}} -> vector<8xf32>
// CHECK: %[[SPAN:.*]] = llvm.freeze %[[LOADED]]
// CHECK: llvm.shufflevector %[[SPAN]], %{{.*}} [0, 2, 4, 6]
func.func @interleaved(%x: !qd.buffer<?xf32>, %i: i32) -> vector<4xf32> {
  %all = arith.constant dense<true> : vector<4xi1>
  %0 = qd.masked_load %x[%i : i32] stride 2 if %all : !qd.buffer<?xf32>, vector<4xf32>
  return %0 : vector<4xf32>
}

// CHECK-LABEL: @far_apart
// CHECK: arith.constant dense<[0, 100, 200, 300]>
// CHECK: llvm.intr.masked.gather
// CHECK: llvm.getelementptr %arg1[%arg3] {{.*}} -> vector<4x!llvm.ptr>
// CHECK: llvm.intr.masked.scatter
func.func @far_apart(%x: !qd.buffer<?xf32>, %i: i32, %offsets: vector<4xi64>, %mask: vector<4xi1>) {
  %0 = qd.masked_load %x[%i : i32] stride 100 if %mask : !qd.buffer<?xf32>, vector<4xf32>
  qd.masked_store %0, %x[%offsets : vector<4xi64>] if %mask : !qd.buffer<?xf32>, vector<4xf32>
  return
}
}

// -----

// The components of an element are read by one load, and written by a store for each register.
// CHECK-LABEL: @swap_components
// CHECK:      %[[SPAN:.*]] = llvm.load {{.*}} -> vector<8xf32>
// CHECK-NEXT: llvm.shufflevector %[[SPAN]], %[[SPAN]] [0, 2, 4, 6]
// CHECK-NEXT: llvm.shufflevector %[[SPAN]], %[[SPAN]] [1, 3, 5, 7]
// CHECK:      %[[LOW:[0-9]+]] = llvm.shufflevector {{.*}} [0, 4, 2, 5]
// CHECK:      %[[HIGH:[0-9]+]] = llvm.shufflevector {{.*}} [0, 6, 2, 7]
// CHECK:      llvm.store %[[LOW]]
// CHECK-NEXT: llvm.store %[[HIGH]]
// CHECK-NEXT: return
func.func @swap_components(%x: !qd.buffer<?xf32>, %i: i32) {
  %all = arith.constant dense<true> : vector<4xi1>
  %one = arith.constant 1 : i32
  %next = arith.addi %i, %one : i32
  %0 = qd.masked_load %x[%i : i32] stride 2 if %all : !qd.buffer<?xf32>, vector<4xf32>
  %1 = qd.masked_load %x[%next : i32] stride 2 if %all : !qd.buffer<?xf32>, vector<4xf32>
  qd.masked_store %1, %x[%i : i32] stride 2 if %all : !qd.buffer<?xf32>, vector<4xf32>
  qd.masked_store %0, %x[%next : i32] stride 2 if %all : !qd.buffer<?xf32>, vector<4xf32>
  return
}

// Where masks are dear, a gather is plain loads, and a store first asks whether it needs its mask.
// CHECK-LABEL: @dear_masks
// CHECK-COUNT-4: llvm.load {{.*}} -> vector<1xf32>
// CHECK:      cf.cond_br
// CHECK:      llvm.store
// CHECK:      llvm.intr.masked.store
func.func @dear_masks(%x: !qd.buffer<?xf32>, %i: i32, %offsets: vector<4xi32>, %mask: vector<4xi1>) {
  %0 = qd.masked_load %x[%offsets : vector<4xi32>] if %mask : !qd.buffer<?xf32>, vector<4xf32>
  qd.masked_store %0, %x[%i : i32] stride 1 if %mask : !qd.buffer<?xf32>, vector<4xf32>
  return
}

// Each lane reads its two components at once, and the rows are then transposed.
// CHECK-LABEL: @neighbouring_components
// CHECK-COUNT-4: llvm.load {{.*}} -> vector<2xf32>
// CHECK:      llvm.shufflevector {{.*}} [0, 2, 4, 6]
// CHECK:      llvm.shufflevector {{.*}} [1, 3, 5, 7]
func.func @neighbouring_components(%x: !qd.buffer<?xf32>, %offsets: vector<4xi32>, %mask: vector<4xi1>) -> vector<4xf32> {
  %ones = arith.constant dense<1> : vector<4xi32>
  %next = arith.addi %offsets, %ones : vector<4xi32>
  %0 = qd.masked_load %x[%offsets : vector<4xi32>] if %mask : !qd.buffer<?xf32>, vector<4xf32>
  %1 = qd.masked_load %x[%next : vector<4xi32>] if %mask : !qd.buffer<?xf32>, vector<4xf32>
  %sum = arith.addf %0, %1 : vector<4xf32>
  return %sum : vector<4xf32>
}

// CHECK-LABEL: @prefetch
// CHECK:      arith.constant 12 : i32
// CHECK:      llvm.intr.prefetch
func.func @prefetch(%x: !qd.buffer<?xf32>, %i: i32, %mask: vector<4xi1>) -> vector<4xf32> {
  %0 = qd.masked_load %x[%i : i32] stride 1 if %mask {prefetch = 3} : !qd.buffer<?xf32>, vector<4xf32>
  return %0 : vector<4xf32>
}
