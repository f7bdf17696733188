// RUN: qd-opt %s --qd-vectorise | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256, cheap_masks = true>} {
  // Full steps have a constant mask, and the tail has one that counts the iterations left.
  // CHECK-LABEL: @consecutive_with_a_tail
  // CHECK: scf.for
  // CHECK: %[[ALL:.*]] = arith.constant dense<true> : vector<8xi1>
  // CHECK-NEXT: qd.masked_load %arg2[%{{.*}} : i32] stride 1 if %[[ALL]]
  // CHECK: scf.for
  // CHECK: %[[TAIL:.*]] = arith.cmpi slt, {{.*}} : vector<8xi32>
  // CHECK: %[[V:.*]] = qd.masked_load {{.*}} stride 1 if %[[TAIL]]
  // CHECK: qd.masked_store %[[V]], %arg3{{.*}} stride 1 if %[[TAIL]]
  func.func @consecutive_with_a_tail(%a: i32, %b: i32, %x: !qd.buffer<?xf32>, %y: !qd.buffer<?xf32>) {
    qd.parallel (%i: i32) = (%a) to (%b) {
      %0 = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      qd.store %0, %y[%i : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // CHECK-LABEL: @uniform_strided_and_varying
  // CHECK: qd.load %arg1[%arg0 : i32]
  // CHECK: %[[AT:.*]] = qd.masked_load %arg1[%{{.*}} : i32] stride 3 if
  // CHECK: qd.masked_load %arg2[%[[AT]] : vector<8xi32>] if
  // CHECK: %[[REVERSED:.*]] = vector.shuffle {{.*}} [7, 6, 5, 4, 3, 2, 1, 0] : vector<8xf32>
  // CHECK: qd.masked_store %[[REVERSED]]{{.*}} stride 1 if
  func.func @uniform_strided_and_varying(%n: i32, %table: !qd.buffer<?xi32>, %x: !qd.buffer<?xf32>) {
    %c3 = arith.constant 3 : i32
    qd.parallel (%i: i32) = (%n) to (%n) {
      %start = qd.load %table[%n : i32] : !qd.buffer<?xi32>
      %row = arith.muli %i, %c3 : i32
      %strided = arith.addi %start, %row : i32
      %at = qd.load %table[%strided : i32] : !qd.buffer<?xi32>
      %v = qd.load %x[%at : i32] : !qd.buffer<?xf32>
      %root = math.sqrt %v : f32
      %mirror = arith.subi %n, %i : i32
      qd.store %root, %x[%mirror : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // A 32-bit sum may wrap between two lanes, so its extension is not consecutive.
  // CHECK-LABEL: @extended_index
  // CHECK: qd.masked_load %arg1[%{{.*}} : i64] stride 1
  // CHECK: qd.masked_store %{{.*}}, %arg1[%{{.*}} : vector<8xi64>] if
  func.func @extended_index(%n: i32, %x: !qd.buffer<?xf32>) {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %wide = arith.extsi %i : i32 to i64
      %v = qd.load %x[%wide : i64] : !qd.buffer<?xf32>
      %root = math.sqrt %v : f32
      %sum = arith.addi %i, %n : i32
      %wrapped = arith.extsi %sum : i32 to i64
      qd.store %root, %x[%wrapped : i64] : !qd.buffer<?xf32>
    }
    return
  }

  // CHECK-LABEL: @a_lone_worker_updates_neighbours_at_once
  // CHECK: %[[OLD:.*]] = qd.masked_load %arg1[%[[AT:.*]] : i32] stride 1
  // CHECK: %[[NEW:.*]] = arith.addf %[[OLD]]
  // CHECK: qd.masked_store %[[NEW]], %arg1[%[[AT]] : i32] stride 1
  // CHECK-NOT: qd.atomic
  func.func @a_lone_worker_updates_neighbours_at_once(%n: i32, %x: !qd.buffer<?xf32>) attributes {qd.exclusive} {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %v = arith.sitofp %i : i32 to f32
      %old = qd.atomic add %v, %x[%i : i32] : !qd.buffer<?xf32>
    }
    return
  }

  // CHECK-LABEL: @a_variable_for_each_lane
  // CHECK: %[[T:.*]] = qd.local : !qd.buffer<24xi32>
  // CHECK: %[[FIRST:.*]] = arith.muli %arg0, %c8
  // CHECK: qd.masked_store %{{.*}}, %[[T]][%[[FIRST]] : i32] stride 1
  func.func @a_variable_for_each_lane(%n: i32) {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %t = qd.local : !qd.buffer<3xi32>
      qd.store %n, %t[%n : i32] : !qd.buffer<3xi32>
    }
    return
  }

  // Lanes of the tail that are inactive keep their totals.
  // CHECK-LABEL: @doubles_reduce_in_four_lanes
  // CHECK: scf.for
  // CHECK: %[[TOTALS:.*]] = scf.for {{.*}} iter_args(%[[OLD:.*]] = %{{.*}}) -> (vector<4xf64>)
  // CHECK: %[[NEW:.*]] = arith.maxnumf %[[OLD]]
  // CHECK: arith.select %{{.*}}, %[[NEW]], %[[OLD]]
  // CHECK: vector.reduction <maxnumf>, %[[TOTALS]]
  func.func @doubles_reduce_in_four_lanes(%n: i32, %x: !qd.buffer<?xf64>) -> f64 {
    %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [max] -> f64 {
      %v = qd.load %x[%i : i32] : !qd.buffer<?xf64>
      qd.yield %v : f64
    }
    return %0 : f64
  }
}
