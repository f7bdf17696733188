// RUN: qd-opt %s --qd-privatise-reductions --qd-promote-variables | FileCheck %s

// A total that is still the identity is not merged.
// CHECK-LABEL: @sum
// CHECK: %[[TOTAL:.*]] = qd.parallel {{.*}} reduce [add] -> f32
// CHECK-NOT: qd.atomic
// CHECK: %[[MATTERS:.*]] = arith.cmpf une, %[[TOTAL]]
// CHECK-NEXT: scf.if %[[MATTERS]]
// CHECK-NEXT: qd.atomic add %[[TOTAL]], %arg2[]
func.func @sum(%n: i32, %x: !qd.ndarray<?xf32>, %sum: !qd.ndarray<f32>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %v = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
    %0 = qd.atomic add %v, %sum[] : !qd.ndarray<f32>
  }
  return
}

// CHECK-LABEL: @halves_add_up_wider
// CHECK: %[[TOTAL:.*]] = qd.parallel {{.*}} reduce [add] -> f32
// CHECK: arith.extf %arg1
// CHECK: %[[NARROW:.*]] = arith.truncf %[[TOTAL]]
// CHECK-NEXT: qd.atomic add %[[NARROW]]
func.func @halves_add_up_wider(%n: i32, %v: f16, %sum: !qd.ndarray<f16>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic add %v, %sum[] : !qd.ndarray<f16>
  }
  return
}

// CHECK-LABEL: @one_result_for_each_place
// CHECK: reduce [min, min] -> (i32, i32)
// CHECK: arith.constant 2147483647
func.func @one_result_for_each_place(%a: i32, %b: i32, %x: !qd.field<2xi32>) {
  qd.parallel (%i: i32) = (%a) to (%b) {
    %0 = qd.atomic min %i, %x[%a : i32] : !qd.field<2xi32>
    %1 = qd.atomic min %i, %x[%b : i32] : !qd.field<2xi32>
    %2 = qd.atomic min %a, %x[%a : i32] : !qd.field<2xi32>
  }
  return
}

qd.field @seen origin [] : !qd.field<i32>
qd.field @y origin [0] : !qd.field<8xi32>

// CHECK-LABEL: @fields_do_not_overlap
// CHECK: reduce [bit_or]
func.func @fields_do_not_overlap(%n: i32) {
  %seen = qd.get @seen : !qd.field<i32>
  %y = qd.get @y : !qd.field<8xi32>
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic bit_or %i, %seen[] : !qd.field<i32>
    qd.store %i, %y[%i : i32] : !qd.field<8xi32>
  }
  return
}
