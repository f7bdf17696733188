// RUN: qd-opt %s --qd-lower-layouts --canonicalize --split-input-file | FileCheck %s --implicit-check-not=qd.tree

// Blocks of 4 elements are 32 bytes apart, and indices start at -2.
// CHECK-LABEL: @blocked
// CHECK: %[[I:.*]] = arith.addi %arg0, %c2
// CHECK: %[[BLOCK:.*]] = arith.divui %[[I]], %c4
// CHECK: arith.muli %[[BLOCK]], %c8
// CHECK: arith.remui %[[I]], %c4
qd.field @x origin [-2] : !qd.field<8xf32>
qd.tree slot 3 bytes 64 {
  qd.dense axes [0] sizes [2] offset 0 cell 32 {
    qd.dense axes [0] sizes [4] offset 0 cell 4 {
      qd.place @x[0] offset 0
    }
  }
}
func.func @blocked(%i: i32) -> f32 {
  %x = qd.get @x : !qd.field<8xf32>
  %0 = qd.load %x[%i : i32] : !qd.field<8xf32>
  return %0 : f32
}

// -----

// A run-time component is a product if the components are evenly spaced, and otherwise a choice.
// CHECK-LABEL: @components
// CHECK-NOT: arith.select
// CHECK: arith.muli %arg0, %c4
// CHECK: qd.load
// CHECK-COUNT-2: arith.select
qd.field @even origin [] : !qd.field<2xf32>
qd.field @uneven origin [] : !qd.field<3xf32>
qd.tree slot 3 bytes 24 {
  qd.place @even[0] offset 0
  qd.place @uneven[0] offset 4
  qd.place @uneven[1] offset 8
  qd.place @even[1] offset 16
  qd.place @uneven[2] offset 20
}
func.func @components(%c: i32) -> (f32, f32) {
  %even = qd.get @even : !qd.field<2xf32>
  %0 = qd.load %even[%c : i32] : !qd.field<2xf32>
  %uneven = qd.get @uneven : !qd.field<3xf32>
  %1 = qd.load %uneven[%c : i32] : !qd.field<3xf32>
  return %0, %1 : f32, f32
}

// -----

// CHECK-LABEL: @large_tree
// CHECK: %[[FAR:.*]] = arith.constant 4294967296 : i64
// CHECK: qd.load %{{.*}}[%[[FAR]] : i64]
qd.field @x origin [] : !qd.field<i8>
qd.tree slot 3 bytes 4294967297 {
  qd.place @x[0] offset 4294967296
}
func.func @large_tree() -> i8 {
  %x = qd.get @x : !qd.field<i8>
  %0 = qd.load %x[] : !qd.field<i8>
  return %0 : i8
}

// -----

// In a tree that they share, axis 1 is the first axis of @column and the second of @grid.
// CHECK-LABEL: @shared_tree
// CHECK: %[[START:.*]] = arith.muli %arg1, %c3
// CHECK: qd.load %{{.*}}[%[[START]] : i32]
// CHECK: %[[COLUMN:.*]] = arith.muli %arg1, %c3
// CHECK: %[[CELL:.*]] = arith.addi %[[COLUMN]], %arg0
// CHECK: %[[OFFSET:.*]] = arith.addi %[[CELL]], %c1
// CHECK: qd.store %{{.*}}[%[[OFFSET]] : i32]
qd.field @column origin [0] : !qd.field<4xf32>
qd.field @grid origin [0, 0] : !qd.field<2x4xf32>
qd.tree slot 3 bytes 48 {
  qd.dense axes [1] sizes [4] offset 0 cell 12 {
    qd.place @column[0] offset 0
    qd.dense axes [0] sizes [2] offset 4 cell 4 {
      qd.place @grid[0] offset 0
    }
  }
}
func.func @shared_tree(%i: i32, %j: i32) {
  %column = qd.get @column : !qd.field<4xf32>
  %grid = qd.get @grid : !qd.field<2x4xf32>
  %0 = qd.load %column[%j : i32] : !qd.field<4xf32>
  qd.store %0, %grid[%i, %j : i32, i32] : !qd.field<2x4xf32>
  return
}
