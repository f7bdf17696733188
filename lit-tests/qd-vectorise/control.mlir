// RUN: qd-opt %s --qd-vectorise | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  // CHECK-LABEL: @uniform_control_stays_scalar
  // CHECK: scf.if %arg1 {
  // CHECK: scf.for %[[J:.*]] = %arg0 to %arg0 step %arg0
  // CHECK-NEXT: arith.muli %[[J]], %[[J]] : i32
  func.func @uniform_control_stays_scalar(%n: i32, %c: i1, %x: !qd.buffer<?xi32>) {
    qd.parallel (%i: i32) = (%n) to (%n) {
      scf.if %c {
        scf.for %j = %n to %n step %n : i32 {
          %0 = arith.muli %j, %j : i32
          qd.store %0, %x[%i : i32] : !qd.buffer<?xi32>
        }
      }
    }
    return
  }

  // CHECK-LABEL: @cheap_branch_is_flattened
  // CHECK: %[[TAKEN:.*]] = arith.cmpi slt
  // CHECK-NOT: scf.if
  // CHECK: %[[V:.*]] = qd.masked_load {{.*}} if %[[TAKEN]]
  // CHECK: arith.select %[[TAKEN]], %[[V]]
  func.func @cheap_branch_is_flattened(%n: i32, %x: !qd.buffer<?xi32>) {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %inside = arith.cmpi slt, %i, %n : i32
      %0 = scf.if %inside -> i32 {
        %v = qd.load %x[%i : i32] : !qd.buffer<?xi32>
        scf.yield %v : i32
      } else {
        scf.yield %n : i32
      }
      qd.store %0, %x[%i : i32] : !qd.buffer<?xi32>
    }
    return
  }

  // An op that has no mask runs only if some lane takes the branch.
  // CHECK-LABEL: @uniform_ops_wait_for_a_lane
  // CHECK: %[[ANY:.*]] = vector.reduction <or>
  // CHECK-NEXT: scf.if %[[ANY]] {
  // CHECK-NEXT: qd.store %arg0
  // CHECK: vector.reduction <or>
  // CHECK-NEXT: scf.if
  // CHECK-NEXT: arith.remsi %arg0, %arg0 : i32
  func.func @uniform_ops_wait_for_a_lane(%n: i32, %x: !qd.buffer<?xi32>) {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %v = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %found = arith.cmpi eq, %v, %n : i32
      scf.if %found {
        qd.store %n, %x[%n : i32] : !qd.buffer<?xi32>
      } else {
        %0 = arith.remsi %n, %n : i32
      }
    }
    return
  }

  // The count is the same in all live lanes, but each lane leaves with its own.
  // CHECK-LABEL: @divergent_loop
  // CHECK: %[[LOOP:[0-9]*]]:5 = scf.while (%[[LIVE:[a-z0-9]*]] =
  // CHECK: arith.select %[[LIVE]], {{.*}} : vector<8xi1>, vector<8xi32>
  // CHECK: %[[ANY:.*]] = vector.reduction <or>
  // CHECK: scf.condition(%[[ANY]])
  // CHECK: arith.muli %{{.*}}, %arg0 : i32
  // CHECK: qd.masked_store %[[LOOP]]#2
  func.func @divergent_loop(%n: i32, %x: !qd.buffer<?xi32>) {
    qd.parallel (%i: i32) = (%n) to (%n) {
      %power = scf.for %j = %n to %i step %n iter_args(%old = %n) -> i32 : i32 {
        %new = arith.muli %old, %n : i32
        scf.yield %new : i32
      }
      qd.store %power, %x[%i : i32] : !qd.buffer<?xi32>
    }
    return
  }
}
