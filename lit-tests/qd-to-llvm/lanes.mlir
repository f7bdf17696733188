// RUN: qd-opt %s --qd-to-llvm | FileCheck %s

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
// CHECK: %[[SPAN:.*]] = llvm.intr.masked.load %{{.*}}, %[[SPREAD]], {{.*}} -> vector<8xf32>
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
