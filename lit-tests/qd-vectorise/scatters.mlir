// RUN: qd-opt %s --qd-vectorise=min-gain=0 | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // The first two additions are one row, and the third is alone. One loop over the lanes makes both.
  // CHECK-LABEL: @rows
  // CHECK:       qd.masked_store {{.*}} stride 2
  // CHECK:       qd.masked_store {{.*}} stride 2
  // CHECK:       scf.for
  // CHECK:         arith.addf {{.*}} : vector<2xf32>
  // CHECK:         qd.masked_store {{.*}} vector<2xf32>
  // CHECK:         arith.addf {{.*}} : f32
  // CHECK-NEXT:    qd.store
  // CHECK-NOT:   qd.atomic
  // CHECK:       return
  func.func @rows(%cells: !qd.buffer<?xi32>, %weights: !qd.buffer<?xf32>) attributes {qd.exclusive} {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %n = arith.constant 64 : i32
    %grid = qd.private_copy 0 : !qd.buffer<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %cell = qd.load %cells[%i : i32] : !qd.buffer<?xi32>
      %weight = qd.load %weights[%i : i32] : !qd.buffer<?xf32>
      %next = arith.addi %cell, %one : i32
      %below = arith.addi %cell, %n : i32
      %0 = qd.atomic add %weight, %grid[%next : i32] : !qd.buffer<?xf32>
      %1 = qd.atomic add %weight, %grid[%below : i32] : !qd.buffer<?xf32>
      %2 = qd.atomic add %weight, %grid[%cell : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // Other accesses may see an array that is no private copy, so each addition stays where it is.
  // CHECK-LABEL: @shared_grid
  // CHECK:       scf.for
  // CHECK:         scf.for
  // CHECK:           qd.atomic add
  // CHECK:         scf.for
  // CHECK:           qd.atomic add
  func.func @shared_grid(%cells: !qd.buffer<?xi32>, %grid: !qd.buffer<?xi32>) attributes {qd.exclusive} {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %n = arith.constant 64 : i32
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %cell = qd.load %cells[%i : i32] : !qd.buffer<?xi32>
      %next = arith.addi %cell, %one : i32
      %0 = qd.atomic add %one, %grid[%cell : i32] : !qd.buffer<?xi32>
      %1 = qd.atomic add %one, %grid[%next : i32] : !qd.buffer<?xi32>
    }
    return
  }
}
