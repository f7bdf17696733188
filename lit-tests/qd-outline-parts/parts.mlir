// RUN: qd-opt %s --split-input-file --qd-outline-parts=limit=4 | FileCheck %s

// A number that a later function uses goes through the frame. Constants and slots are made again where they are used.
// CHECK-LABEL: func.func @long.0.part.0(%arg0: !llvm.ptr {llvm.noalias})
// CHECK:       %[[SQUARE:.*]] = arith.muli
// CHECK:       llvm.store %[[SQUARE]]
// CHECK-LABEL: func.func @long.0(
// CHECK:       %[[FRAME:.*]] = llvm.alloca
// CHECK-NOT:   arith.muli
// CHECK:       call @long.0.part.0(%[[FRAME]])
// CHECK-DAG:   llvm.load
// CHECK-DAG:   qd.slot 4
// CHECK:       qd.store
func.func @long.0(%begin: i64, %end: i64) {
  %n = qd.slot 3 : i32
  %x = qd.slot 4 : !qd.buffer<?xi32>
  %0 = arith.muli %n, %n : i32
  %1 = arith.muli %0, %n : i32
  %2 = arith.muli %1, %n : i32
  %3 = arith.muli %2, %n : i32
  qd.store %0, %x[%3 : i32] : !qd.buffer<?xi32>
  return
}
qd.kernel @long {
  qd.dispatch @long.0
}

// -----

// A table that outlives a part stays in the caller, and becomes a parameter.
// CHECK-LABEL: func.func @table.0.part.0(
// CHECK-SAME:    %arg1: !qd.local<8xi32> {llvm.noalias})
// CHECK-NOT:   qd.local
// CHECK:       qd.store %{{.*}}, %arg1
// CHECK-LABEL: func.func @table.0(
// CHECK:       %[[TABLE:.*]] = qd.local
// CHECK:       call @table.0.part.0(%{{.*}}, %[[TABLE]])
// CHECK:       call @table.0.part.1(%{{.*}}, %[[TABLE]])
func.func @table.0(%begin: i64, %end: i64) {
  %n = qd.slot 3 : i32
  %table = qd.local : !qd.local<8xi32>
  qd.store %n, %table[%n : i32] : !qd.local<8xi32>
  qd.store %n, %table[%end : i64] : !qd.local<8xi32>
  %0 = qd.load %table[%begin : i64] : !qd.local<8xi32>
  qd.print "entry" (%0 : i32)
  return
}
qd.kernel @table {
  qd.dispatch @table.0
}

// -----

// A small task is left alone, and so is a function that is no task.
// CHECK-LABEL: func.func @small.0(
// CHECK-NOT:   {{part|llvm}}
// CHECK:       qd.dispatch
func.func @small.0(%begin: i64, %end: i64) {
  %0 = arith.muli %begin, %end : i64
  %1 = func.call @helper(%0) : (i64) -> i64
  return
}
func.func @helper(%n: i64) -> i64 {
  %0 = arith.muli %n, %n : i64
  %1 = arith.muli %0, %n : i64
  %2 = arith.muli %1, %n : i64
  %3 = arith.muli %2, %n : i64
  %4 = arith.muli %3, %n : i64
  %5 = arith.muli %4, %n : i64
  return %5 : i64
}
qd.kernel @small {
  qd.dispatch @small.0
}
