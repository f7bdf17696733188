// RUN: qd-opt %s --qd-vectorise=min-gain=0 | FileCheck %s

// Without fast math, the terms are computed in lanes and added one by one.
module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // CHECK-LABEL: @one_term
  // CHECK:         scf.for {{.*}} iter_args(%[[TOTAL:.*]] = %arg2) -> (f32)
  // CHECK:           math.sqrt %{{.*}} : vector<
  // CHECK:           vector.reduction <add>, %{{.*}}, %[[TOTAL]] : vector<
  func.func @one_term(%n: i32, %x: !qd.buffer<?xf32>, %start: f32) -> f32 {
    %one = arith.constant 1 : i32
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> f32 : i32 {
      %square = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      %term = math.sqrt %square : f32
      %next = arith.addf %total, %term : f32
      scf.yield %next : f32
    } {qd.independent}
    return %result : f32
  }

  // Two terms of one iteration would be added to each other first.
  // CHECK-LABEL: @two_terms
  // CHECK-NOT:     vector
  func.func @two_terms(%n: i32, %x: !qd.buffer<?xf32>, %start: f32) -> f32 {
    %one = arith.constant 1 : i32
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> f32 : i32 {
      %square = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      %term = math.sqrt %square : f32
      %sum = arith.addf %total, %term : f32
      %next = arith.addf %sum, %square : f32
      scf.yield %next : f32
    } {qd.independent}
    return %result : f32
  }
}
