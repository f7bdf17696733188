// RUN: qd-opt %s --qd-lower-sparse --split-input-file | FileCheck %s

// A run-time component of siblings is one more index.
// CHECK-LABEL: @siblings
// CHECK-NOT:     scf.if
// CHECK:         %[[OFFSET:.*]] = arith.addi %{{.*}}, %arg1
// CHECK:         qd.load %{{.*}}[%[[OFFSET]] : i32] : !qd.buffer<?xf32>
qd.field @x origin [0] : !qd.field<8x2xf32>
qd.tree slot 3 bytes 72 {
  qd.bitmasked axes [0] sizes [8] offset 0 cell 8 {
    qd.place @x[0] offset 0
    qd.place @x[1] offset 4
  }
}
func.func @siblings(%i: i32, %c: i32) -> f32 {
  %x = qd.get @x : !qd.field<8x2xf32>
  %0 = qd.load %x[%i, %c : i32, i32] : !qd.field<8x2xf32>
  return %0 : f32
}

// -----

// Under different nodes, a write activates only the component that it chooses.
// CHECK-LABEL: @apart
// CHECK:         %[[FIRST:.*]] = arith.cmpi sle, %arg1
// CHECK:         scf.if %[[FIRST]]
// CHECK:           qd.atomic bit_or
// CHECK:         %[[LAST:.*]] = arith.cmpi sge, %arg1
// CHECK:         %[[OFFSET:.*]] = scf.if %[[LAST]]
// CHECK:           qd.atomic bit_or
// CHECK:         qd.store %arg2, %{{.*}}[%[[OFFSET]] : i32]
// CHECK-COUNT-2: arith.select
qd.field @x origin [0] : !qd.field<8x2xf32>
qd.tree slot 3 bytes 80 {
  qd.bitmasked axes [0] sizes [8] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
  qd.bitmasked axes [0] sizes [8] offset 40 cell 4 {
    qd.place @x[1] offset 0
  }
}
func.func @apart(%i: i32, %c: i32, %value: f32) -> i1 {
  %x = qd.get @x : !qd.field<8x2xf32>
  qd.store %value, %x[%i, %c : i32, i32] : !qd.field<8x2xf32>
  %active = qd.is_active %x[%i, %c : i32, i32] : !qd.field<8x2xf32>
  return %active : i1
}

// -----

// An access to a dense field is left for qd-lower-layouts, and all its cells are active.
// CHECK-LABEL: @dense
// CHECK:         qd.store %arg0, %{{.*}}[%arg0 : i32] : !qd.field<64xi32>
// CHECK:         return %true
qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 256 {
  qd.dense axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
func.func @dense(%i: i32) -> i1 {
  %x = qd.get @x : !qd.field<64xi32>
  qd.store %i, %x[%i : i32] : !qd.field<64xi32>
  %active = qd.is_active %x[%i : i32] : !qd.field<64xi32>
  return %active : i1
}
