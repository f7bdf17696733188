// RUN: qd-opt %s --split-input-file --qd-expand-extrema | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // CHECK-LABEL: @tree
  // CHECK-COUNT-2: arith.cmpf uno
  // CHECK:         %[[RESULT:.*]] = scf.if
  // CHECK-COUNT-3:   numf
  // CHECK:         } else {
  // CHECK-COUNT-3:   arith.select
  // CHECK:         } {qd.unlikely}
  // CHECK-NEXT:    return %[[RESULT]]
  func.func @tree(%a: f32, %b: f32, %c: f32, %d: f32) -> f32 {
    %ab = arith.minnumf %a, %b : f32
    %cd = arith.minnumf %c, %d : f32
    %all = arith.maxnumf %ab, %cd : f32
    return %all : f32
  }

  // An op with another use ends a tree, and what is left is too small.
  // CHECK-LABEL: @shared_step
  // CHECK-NOT:   scf.if
  func.func @shared_step(%a: f32, %b: f32, %c: f32, %d: f32) -> (f32, f32) {
    %ab = arith.minnumf %a, %b : f32
    %cd = arith.minnumf %c, %d : f32
    %all = arith.maxnumf %ab, %cd : f32
    return %all, %ab : f32, f32
  }
}

// -----

module attributes {qd.deterministic, qd.target = #qd.cpu<vector_bits = 256>} {
  // CHECK-LABEL: @deterministic
  // CHECK-NOT:   scf.if
  func.func @deterministic(%a: f32, %b: f32, %c: f32, %d: f32) -> f32 {
    %ab = arith.minnumf %a, %b : f32
    %cd = arith.minnumf %c, %d : f32
    %all = arith.maxnumf %ab, %cd : f32
    return %all : f32
  }
}
