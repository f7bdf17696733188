// Sparse nodes and the ops on their cells print as they were written.
//
// RUN: qd-opt %s | qd-opt | FileCheck %s
// RUN: qd-opt %s --mlir-print-op-generic | qd-opt | FileCheck %s
// RUN: qd-opt %s --emit-bytecode | qd-opt | FileCheck %s

// CHECK: qd.field @heat origin [0] shadow @list : !qd.field<16xf32>
qd.field @heat origin [0] shadow @list : !qd.field<16xf32>
qd.field @list origin [0] : !qd.field<16xf32>

// CHECK: qd.pointer axes [0] sizes [4] offset 0 cell 32 pool [64, 4, 1] {
// CHECK-NEXT: qd.bitmasked axes [0] sizes [4] offset 0 cell 4 {
// CHECK: qd.dynamic axes [0] sizes [16] offset 32 cell 4 chunk 8 pool [512, 2, 1] {
qd.tree slot 3 bytes 1024 {
  qd.pointer axes [0] sizes [4] offset 0 cell 32 pool [64, 4, 1] {
    qd.bitmasked axes [0] sizes [4] offset 0 cell 4 {
      qd.place @heat[0] offset 0
    }
  }
  qd.dynamic axes [0] sizes [16] offset 32 cell 4 chunk 8 pool [512, 2, 1] {
    qd.place @list[0] offset 0
  }
}

// CHECK-LABEL: @cells
func.func @cells(%arg0: !qd.field<16xf32>, %arg1: i32) {
  // CHECK-NEXT: qd.is_active %arg0[%arg1 : i32] {visits} : !qd.field<16xf32>
  // CHECK-NEXT: qd.activate %arg0[%arg1 : i32] : !qd.field<16xf32>
  // CHECK-NEXT: qd.deactivate %arg0[%arg1 : i32] : !qd.field<16xf32>
  // CHECK-NEXT: qd.length %arg0[%arg1 : i32] : !qd.field<16xf32>
  // CHECK-NEXT: qd.append %arg0[%arg1 : i32] : !qd.field<16xf32>
  // CHECK-NEXT: qd.address %arg0[%arg1 : i32] : !qd.field<16xf32>
  // CHECK-NEXT: qd.active_run %arg0[%arg1 : i32] {axis = 0 : i64} : !qd.field<16xf32>
  %0 = qd.is_active %arg0[%arg1 : i32] {visits} : !qd.field<16xf32>
  qd.activate %arg0[%arg1 : i32] : !qd.field<16xf32>
  qd.deactivate %arg0[%arg1 : i32] : !qd.field<16xf32>
  %1 = qd.length %arg0[%arg1 : i32] : !qd.field<16xf32>
  %2 = qd.append %arg0[%arg1 : i32] : !qd.field<16xf32>
  %3 = qd.address %arg0[%arg1 : i32] : !qd.field<16xf32>
  %first, %end = qd.active_run %arg0[%arg1 : i32] {axis = 0 : i64} : !qd.field<16xf32>
  return
}
