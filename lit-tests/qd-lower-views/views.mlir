// RUN: qd-opt %s --qd-lower-views --split-input-file --verify-diagnostics | FileCheck %s

// The offset goes onto the element's index, at that index's width, and leaves the component alone.
// CHECK-LABEL: qd.kernel @shifted
// CHECK:     %[[ARRAY:.*]] = qd.get @points
// CHECK:     %[[OFFSET:.*]] = qd.get @offset
// CHECK:     %[[WIDE:.*]] = arith.extsi %[[OFFSET]]
// CHECK:     %[[INDEX:.*]] = arith.addi %c5_i64, %[[WIDE]]
// CHECK:     qd.load %[[ARRAY]][%[[INDEX]], %c2_i32 : i64, i32] : !qd.ndarray<?x3xf32>
// CHECK-NOT: qd.view
qd.param @points slot 3 : !qd.ndarray<?x3xf32>
qd.param @offset slot 5 : i32
qd.kernel @shifted {
  %points = qd.get @points : !qd.ndarray<?x3xf32>
  %offset = qd.get @offset : i32
  %two = arith.constant 2 : i32
  %five = arith.constant 5 : i64
  %view = qd.view %points from %offset size %two : !qd.ndarray<?x3xf32>
  %z = qd.load %view[%five, %two : i64, i32] : !qd.view<?x3xf32>
  qd.yield %z : f32
}

// -----

func.func @passed(%view: !qd.view<?xi32>, %i: i32) {
  // expected-error @+1 {{a view must come straight from a qd.view}}
  qd.store %i, %view[%i : i32] : !qd.view<?xi32>
  return
}

// -----

func.func @of_a_table(%table: !qd.ndarray<?x?xi32>, %i: i32) {
  // expected-error @+1 {{needs an array with one axis}}
  %view = qd.view %table from %i size %i : !qd.ndarray<?x?xi32>
  return
}
