// RUN: qd-opt %s | qd-opt | FileCheck %s

// CHECK: qd.param @count slot 3 unsigned : i32
qd.param @count slot 3 unsigned : i32
// CHECK: qd.param @part slot 5 view : !qd.ndarray<?xf32>
qd.param @part slot 5 view : !qd.ndarray<?xf32>
// CHECK: qd.field @flags origin [0] unsigned : !qd.field<4xi8>
qd.field @flags origin [0] unsigned : !qd.field<4xi8>
// CHECK: qd.tree slot 4 bytes 4 id 7 {
qd.tree slot 4 bytes 4 id 7 {
  qd.dense axes [0] sizes [4] offset 0 cell 1 {
    qd.place @flags[0] offset 0
  }
}
// CHECK: qd.kernel @run attributes {unsigned_results = array<i64: 0>}
qd.kernel @run attributes {unsigned_results = array<i64: 0>} {
  %count = qd.get @count : i32
  qd.yield %count : i32
}
