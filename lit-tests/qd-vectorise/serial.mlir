// A serial loop that is marked independent may carry only reductions.
//
// RUN: qd-opt %s --qd-vectorise --verify-diagnostics | FileCheck %s

module attributes {qd.fast_math, qd.target = #qd.cpu<vector_bits = 256>} {
  // Each lane starts from zero, and the initial value joins the total at the end.
  // CHECK-LABEL: @conditional_sum
  // CHECK:         scf.for {{.*}} -> (vector<32xi32>)
  // CHECK:         %[[LANES:.*]] = vector.reduction <add>
  // CHECK-NEXT:    arith.addi %arg2, %[[LANES]]
  func.func @conditional_sum(%n: i32, %x: !qd.buffer<?xi32>, %start: i32) -> i32 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{vectorised with 8 lanes}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %wanted = arith.cmpi sgt, %term, %one : i32
      %sum = arith.addi %total, %term : i32
      %next = arith.select %wanted, %sum, %total : i32
      scf.yield %next : i32
    } {qd.independent}
    return %result : i32
  }

  // The bound of the second loop is a result of the first, which is replaced.
  // CHECK-LABEL: @bound_is_a_total
  // CHECK:         vector.reduction <add>
  // CHECK:         qd.masked_store
  func.func @bound_is_a_total(%n: i32, %x: !qd.buffer<?xi32>) {
    %one = arith.constant 1 : i32
    // expected-remark @below {{vectorised with}}
    %count = scf.for %i = %one to %n step %one iter_args(%total = %one) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %next = arith.addi %total, %term : i32
      scf.yield %next : i32
    } {qd.independent}
    // expected-remark @below {{vectorised with}}
    scf.for %i = %one to %count step %one : i32 {
      qd.store %i, %x[%i : i32] : !qd.buffer<?xi32>
    } {qd.independent}
    return
  }

  func.func @reset(%n: i32, %x: !qd.buffer<?xi32>, %start: i32) -> i32 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{each iteration needs a variable as the one before left it}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %wanted = arith.cmpi sgt, %term, %one : i32
      %sum = arith.addi %total, %term : i32
      %next = arith.select %wanted, %sum, %one : i32
      scf.yield %next : i32
    } {qd.independent}
    return %result : i32
  }

  func.func @running_sum_is_stored(%n: i32, %x: !qd.buffer<?xi32>, %start: i32) -> i32 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{each iteration needs a variable as the one before left it}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %next = arith.addi %total, %term : i32
      qd.store %next, %x[%i : i32] : !qd.buffer<?xi32>
      scf.yield %next : i32
    } {qd.independent}
    return %result : i32
  }

  func.func @alternating(%n: i32, %x: !qd.buffer<?xi32>, %start: i32) -> i32 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{each iteration needs a variable as the one before left it}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %next = arith.subi %term, %total : i32
      scf.yield %next : i32
    } {qd.independent}
    return %result : i32
  }

  func.func @counted_twice(%n: i32, %x: !qd.buffer<?xi32>, %start: i32) -> i32 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{each iteration needs a variable as the one before left it}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %sum = arith.addi %total, %term : i32
      %next = arith.addi %sum, %total : i32
      scf.yield %next : i32
    } {qd.independent}
    return %result : i32
  }

  func.func @mixed(%n: i32, %x: !qd.buffer<?xi32>, %start: i32) -> i32 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{each iteration needs a variable as the one before left it}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> i32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xi32>
      %sum = arith.addi %total, %term : i32
      %next = arith.maxsi %sum, %one : i32
      scf.yield %next : i32
    } {qd.independent}
    return %result : i32
  }

  func.func @total_decides(%n: i32, %x: !qd.buffer<?xf32>, %start: f32) -> i1 {
    %one = arith.constant 1 : i32
    // expected-remark @below {{it would round a total differently}}
    %result = scf.for %i = %one to %n step %one iter_args(%total = %start) -> f32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      %next = arith.addf %total, %term : f32
      scf.yield %next : f32
    } {qd.independent}
    %decided = arith.cmpf olt, %result, %start : f32
    return %decided : i1
  }

  // Lanes across the rows would gather, so they go along each row. A short row runs as it was.
  // CHECK-LABEL: @rows
  // CHECK:         qd.parallel
  // CHECK:           scf.if
  // CHECK:             qd.load
  // CHECK:           } else {
  // CHECK:             qd.masked_load {{.*}} stride 1
  func.func @rows(%n: i32, %x: !qd.buffer<?xi32>, %sums: !qd.buffer<?xi32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    // expected-remark @below {{not vectorised: the lanes do better along an inner loop}}
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %row = arith.muli %i, %n : i32
      // expected-remark @below {{vectorised with 8 lanes}}
      %sum = scf.for %j = %zero to %n step %one iter_args(%total = %zero) -> i32 : i32 {
        %at = arith.addi %row, %j : i32
        %term = qd.load %x[%at : i32] : !qd.buffer<?xi32>
        %next = arith.addi %total, %term : i32
        scf.yield %next : i32
      } {qd.independent}
      qd.store %sum, %sums[%i : i32] : !qd.buffer<?xi32>
    }
    return
  }
}
