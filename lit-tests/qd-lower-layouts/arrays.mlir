// RUN: qd-opt %s --qd-lower-layouts --canonicalize | FileCheck %s --implicit-check-not=qd.param

qd.param @transposed slot 3 order [1, 0] : !qd.ndarray<?x?x3xf32>
qd.param @view slot 6 strided wide : !qd.ndarray<?xf32>
qd.param @flags slot 9 : !qd.ndarray<?xi1>

// (j * rows + i) * 3 + 2
// CHECK-LABEL: @packed
// CHECK-DAG: %[[X:.*]] = qd.slot 3 : !qd.buffer<?xf32>
// CHECK-DAG: %[[ROWS:.*]] = qd.slot 4 : i32
// CHECK: %[[A:.*]] = arith.muli %arg1, %[[ROWS]] overflow<nsw>
// CHECK: %[[B:.*]] = arith.addi %[[A]], %arg0
// CHECK: %[[C:.*]] = arith.muli %[[B]], %c3
// CHECK: %[[D:.*]] = arith.addi %[[C]], %c2
// CHECK: qd.load %[[X]][%[[D]] : i32]
func.func @packed(%i: i32, %j: i32) -> f32 {
  %c2 = arith.constant 2 : i32
  %x = qd.get @transposed : !qd.ndarray<?x?x3xf32>
  %0 = qd.load %x[%i, %j, %c2 : i32, i32, i32] : !qd.ndarray<?x?x3xf32>
  return %0 : f32
}

// CHECK-LABEL: @strided_and_wide
// CHECK: %[[N:.*]] = qd.slot 7 : i32
// CHECK: %[[I:.*]] = arith.extsi %[[N]] : i32 to i64
// CHECK: %[[STRIDE:.*]] = qd.slot 8 : i64
// CHECK: arith.muli %[[I]], %[[STRIDE]]
func.func @strided_and_wide(%v: f32) {
  %x = qd.get @view : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  qd.store %v, %x[%n : i32] : !qd.ndarray<?xf32>
  return
}

// A flag is a byte that stays 0 or 1.
// CHECK-LABEL: @flag
// CHECK: %[[BYTE:.*]] = arith.extui %arg1 : i1 to i8
// CHECK: %[[OLD:.*]] = qd.atomic bit_xor %[[BYTE]], {{.*}} : !qd.buffer<?xi8>
// CHECK: arith.cmpi ne, %[[OLD]]
func.func @flag(%i: i32, %v: i1) -> i1 {
  %x = qd.get @flags : !qd.ndarray<?xi1>
  %0 = qd.atomic add %v, %x[%i : i32] : !qd.ndarray<?xi1>
  return %0 : i1
}

// CHECK-LABEL: @table(%arg0: !qd.buffer<6xf32>
// CHECK: arith.muli %arg1, %c3
func.func @table(%t: !qd.local<2x3xf32>, %i: i32) -> f32 {
  %0 = qd.load %t[%i, %i : i32, i32] : !qd.local<2x3xf32>
  return %0 : f32
}
