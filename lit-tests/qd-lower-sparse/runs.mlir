// RUN: qd-opt %s --qd-lower-sparse --canonicalize --cse | FileCheck %s --implicit-check-not=qd.active_run

qd.field @x origin [0, 0] : !qd.field<96x200xf32>
qd.field @list origin [0] : !qd.field<1000xf32>
qd.field @flags origin [-5] : !qd.field<12xf32>
qd.tree slot 3 bytes 65536 {
  qd.pointer axes [0, 1] sizes [32, 10] offset 0 cell 240 pool [4096, 32, 2] {
    qd.dense axes [0, 1] sizes [3, 20] offset 0 cell 4 {
      qd.place @x[0] offset 0
    }
  }
  qd.dynamic axes [0] sizes [1000] offset 2048 cell 4 chunk 100 pool [16384, 20, 1] {
    qd.place @list[0] offset 0
  }
  qd.bitmasked axes [0] sizes [12] offset 3072 cell 4 {
    qd.place @flags[0] offset 0
  }
}

// On an outer axis, each step of the search scans a row of the table, and a run is one block high.
// CHECK-LABEL: @rows
// CHECK:         %[[FIRST:.*]] = scf.while
// CHECK:           scf.while
// CHECK:             arith.cmpi slt, %{{.*}}, %c10_i32
// CHECK:             qd.load
// CHECK:         %[[BLOCK:.*]] = arith.divui %[[FIRST]], %c3_i32
// CHECK-NEXT:    %[[NEXT:.*]] = arith.addi %[[BLOCK]], %c1_i32
// CHECK-NEXT:    %[[ROW:.*]] = arith.muli %[[NEXT]], %c3_i32
// CHECK-NEXT:    %[[END:.*]] = arith.minui %[[ROW]], %c96_i32
// CHECK-NEXT:    return %[[FIRST]], %[[END]]
func.func @rows(%i: i32, %j: i32) -> (i32, i32) {
  %x = qd.get @x : !qd.field<96x200xf32>
  %first, %end = qd.active_run %x[%i, %j : i32, i32] {axis = 0 : i64} : !qd.field<96x200xf32>
  return %first, %end : i32, i32
}

// On the last axis, each step reads one entry, and a run is as many blocks as make 128 cells or more.
// CHECK-LABEL: @columns
// CHECK:         %[[FIRST:.*]] = scf.while
// CHECK-NOT:       scf.while
// CHECK:           qd.load
// CHECK:         arith.divui %[[FIRST]], %c140_i32
// CHECK:         arith.minui %{{.*}}, %c200_i32
func.func @columns(%i: i32, %j: i32) -> (i32, i32) {
  %x = qd.get @x : !qd.field<96x200xf32>
  %first, %end = qd.active_run %x[%i, %j : i32, i32] {axis = 1 : i64} : !qd.field<96x200xf32>
  return %first, %end : i32, i32
}

// Past the length of a list, the search is over.
// CHECK-LABEL: @in_list
// CHECK:         %[[LENGTH:.*]] = qd.load
// CHECK-NEXT:    %[[ACTIVE:.*]] = arith.cmpi slt, %[[INDEX:.*]], %[[LENGTH]]
// CHECK-NEXT:    arith.select %[[ACTIVE]], %[[INDEX]], %c1000_i32
func.func @in_list(%i: i32) -> (i32, i32) {
  %list = qd.get @list : !qd.field<1000xf32>
  %first, %end = qd.active_run %list[%i : i32] {axis = 0 : i64} : !qd.field<1000xf32>
  return %first, %end : i32, i32
}

// Cells this small are left to the loop's own test, so all the rest is one run.
// CHECK-LABEL: @no_search
// CHECK-NOT:     scf.while
// CHECK:         return %arg0, %c7_i32
func.func @no_search(%i: i32) -> (i32, i32) {
  %flags = qd.get @flags : !qd.field<12xf32>
  %first, %end = qd.active_run %flags[%i : i32] {axis = 0 : i64} : !qd.field<12xf32>
  return %first, %end : i32, i32
}
