// Each component is converted by its own format. python/tests/test_quantised.py checks the numbers.
//
// RUN: qd-opt %s --qd-lower-quantised --cse | FileCheck %s

qd.field @v origin [] : !qd.field<2xf32>
qd.tree slot 3 bytes 4 {
  qd.packed axes [] sizes [] offset 0 cell 32 word 32 {
    qd.place @v[0] offset 0 digits <count = 16, is_signed = true> scale 0.25
    qd.place @v[1] offset 0 digits <first = 21, count = 11> exponent <first = 16, count = 5>
  }
}

// CHECK-LABEL: @any_component
// CHECK: scf.if
// CHECK: arith.sitofp
// CHECK: arith.constant 2.500000e-01
// CHECK: scf.if
// CHECK: arith.bitcast {{.*}} : i32 to f32
func.func @any_component(%k: i32) -> f32 {
  %v = qd.get @v : !qd.field<2xf32>
  %0 = qd.load %v[%k : i32] : !qd.field<2xf32>
  return %0 : f32
}

// Only the term is rounded, and the sum is one of integers.
// CHECK-LABEL: @sum_of_steps
// CHECK-NOT: arith.addf
// CHECK: math.round
// CHECK: %[[STEPS:.*]] = arith.fptosi
// CHECK-NEXT: arith.addi %{{.*}}, %[[STEPS]]
// CHECK: qd.compare_swap
func.func @sum_of_steps(%x: f32) {
  %zero = arith.constant 0 : i32
  %v = qd.get @v : !qd.field<2xf32>
  %0 = qd.atomic add %x, %v[%zero : i32] : !qd.field<2xf32>
  return
}
