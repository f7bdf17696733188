// RUN: qd-opt %s --qd-split-tasks | FileCheck %s
// RUN: qd-opt %s --qd-cpu-pipeline | FileCheck %s --check-prefix=LLVM

// Tasks go inside the ops that order them, and the last task of a repeat stores its condition.
// CHECK:      qd.kernel @k scratch 8 {
// CHECK-NEXT:   qd.repeat while scratch 0 {
// CHECK-NEXT:     qd.concurrent {
// CHECK-NEXT:       qd.task {
// CHECK:              qd.parallel
// CHECK:          }, {
// CHECK-NEXT:       qd.task {
// CHECK:              qd.parallel
// CHECK:          qd.task {
// CHECK:            %[[FLAG:.*]] = arith.extui
// CHECK:            qd.store %[[FLAG]]

// LLVM: llvm.func @k.0(
// LLVM: llvm.func @k.1(
// LLVM: llvm.func @k.2(

qd.param @x slot 3 : !qd.ndarray<?xi32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %four = arith.constant 4 : i32
  %eight = arith.constant 8 : i32
  %x = qd.get @x : !qd.ndarray<?xi32>
  qd.repeat {
    qd.concurrent {
      qd.parallel (%i: i32) = (%zero) to (%four) {
        qd.store %i, %x[%i : i32] : !qd.ndarray<?xi32>
      }
    }, {
      qd.parallel (%i: i32) = (%four) to (%eight) {
        qd.store %i, %x[%i : i32] : !qd.ndarray<?xi32>
      }
    }
    %first = qd.load %x[%zero : i32] : !qd.ndarray<?xi32>
    %goes_on = arith.cmpi ne, %first, %zero : i32
    qd.yield %goes_on : i1
  }
}
