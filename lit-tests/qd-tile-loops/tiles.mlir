// RUN: qd-opt %s --qd-tile-loops --verify-diagnostics | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // Rows that are left over run one by one. In a whole tile, four rows share each load of the second matrix.
  // CHECK-LABEL: @product
  // CHECK:         scf.if
  // CHECK:         } else {
  // CHECK:           scf.for {{.*}} -> (f32, f32, f32, f32)
  // CHECK-COUNT-4:     qd.load %arg1
  // CHECK:             %[[SHARED:.*]] = qd.load %arg2
  // CHECK-COUNT-4:     math.fma %{{.*}}, %[[SHARED]],
  // CHECK-COUNT-4:   qd.store
  func.func @product(%n: i32, %a: !qd.buffer<?xf32>, %b: !qd.buffer<?xf32>, %c: !qd.buffer<?xf32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %none = arith.constant 0.0 : f32
    // expected-remark @below {{tiled by 4 rows}}
    qd.parallel (%i: i32, %j: i32) = (%zero, %zero) to (%n, %n) {
      %row = arith.muli %i, %n : i32
      %total = scf.for %k = %zero to %n step %one iter_args(%sum = %none) -> f32 : i32 {
        %ik = arith.addi %row, %k : i32
        %x = qd.load %a[%ik : i32] : !qd.buffer<?xf32>
        %start = arith.muli %k, %n : i32
        %kj = arith.addi %start, %j : i32
        %y = qd.load %b[%kj : i32] : !qd.buffer<?xf32>
        %next = math.fma %x, %y, %sum : f32
        scf.yield %next : f32
      }
      %ij = arith.addi %row, %j : i32
      qd.store %total, %c[%ij : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // The stores become contiguous, and sixteen rows then read each cache line together. No row is left over.
  // CHECK-LABEL: @transpose
  // CHECK:          qd.parallel (%j: i32, %i: i32) = {{.*}} to (%c4_i32, %c64_i32)
  // CHECK-NOT:        scf.if
  // CHECK-COUNT-16:   qd.load
  // CHECK-COUNT-16:   qd.store
  func.func @transpose(%a: !qd.buffer<?xf32>, %b: !qd.buffer<?xf32>) {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    // expected-remark @+2 {{interchanged, so that dimension 0 is innermost}}
    // expected-remark @+1 {{tiled by 16 rows}}
    qd.parallel (%i: i32, %j: i32) = (%zero, %zero) to (%n, %n) {
      %row = arith.muli %i, %n : i32
      %ij = arith.addi %row, %j : i32
      %column = arith.muli %j, %n : i32
      %ji = arith.addi %column, %i : i32
      %x = qd.load %a[%ij : i32] : !qd.buffer<?xf32>
      qd.store %x, %b[%ji : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // The inner loop is as long as the row's number, so rows cannot share it.
  // CHECK-LABEL: @triangle
  // CHECK:         scf.for {{.*}} to %i {{.*}} -> (f32)
  func.func @triangle(%n: i32, %b: !qd.buffer<?xf32>) {
    %one = arith.constant 1 : i32
    %none = arith.constant 0.0 : f32
    qd.parallel (%i: i32, %j: i32) = (%one, %one) to (%n, %n) {
      %total = scf.for %k = %one to %i step %one iter_args(%sum = %none) -> f32 : i32 {
        %kj = arith.addi %k, %j : i32
        %y = qd.load %b[%kj : i32] : !qd.buffer<?xf32>
        %next = arith.addf %sum, %y : f32
        scf.yield %next : f32
      }
    }
    return
  }

  // CHECK-LABEL: @already_in_order
  // CHECK:         qd.parallel (%i: i32, %j: i32) = (%arg0, %arg0) to (%arg0, %arg0)
  // CHECK:           qd.load
  // CHECK-NEXT:      qd.store
  func.func @already_in_order(%n: i32, %a: !qd.buffer<?xf32>, %b: !qd.buffer<?xf32>) {
    qd.parallel (%i: i32, %j: i32) = (%n, %n) to (%n, %n) {
      %row = arith.muli %i, %n : i32
      %ij = arith.addi %row, %j : i32
      %x = qd.load %a[%ij : i32] : !qd.buffer<?xf32>
      qd.store %x, %b[%ij : i32] : !qd.buffer<?xf32>
    }
    return
  }
}
