// RUN: qd-opt %s --qd-reassociate-sums | FileCheck %s --implicit-check-not=fastmath

module attributes {qd.fast_math, qd.target = #qd.cpu<vector_bits = 256>} {
  // CHECK-LABEL: @stored
  // CHECK: arith.mulf {{.*}} fastmath<contract>
  // CHECK-NEXT: arith.addf {{.*}} fastmath<reassoc,contract>
  func.func @stored(%n: i32, %start: f32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.slot 3 : !qd.buffer<?xf32>
    %total = scf.for %i = %zero to %n step %one iter_args(%sum = %start) -> f32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      %next = math.fma %term, %term, %sum : f32
      scf.yield %next : f32
    }
    %root = math.sqrt %total : f32
    qd.store %root, %x[%zero : i32] : !qd.buffer<?xf32>
    return
  }

  // CHECK-LABEL: @decides
  func.func @decides(%n: i32, %start: f32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.slot 3 : !qd.buffer<?xf32>
    %total = scf.for %i = %zero to %n step %one iter_args(%sum = %start) -> f32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      %next = arith.addf %sum, %term : f32
      scf.yield %next : f32
    }
    %root = math.sqrt %total : f32
    %whole = math.floor %root : f32
    qd.store %whole, %x[%zero : i32] : !qd.buffer<?xf32>
    return
  }

  // CHECK-LABEL: @recurrence
  func.func @recurrence(%n: i32, %start: f32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.slot 3 : !qd.buffer<?xf32>
    %total = scf.for %i = %zero to %n step %one iter_args(%sum = %start) -> f32 : i32 {
      %term = qd.load %x[%i : i32] : !qd.buffer<?xf32>
      %next = math.fma %sum, %term, %term : f32
      scf.yield %next : f32
    }
    qd.store %total, %x[%zero : i32] : !qd.buffer<?xf32>
    return
  }
}
