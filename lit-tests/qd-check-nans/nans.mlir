// RUN: qd-opt %s --qd-lower-exits --qd-check-nans | FileCheck %s --check-prefixes=CHECK,PRIMAL
// RUN: qd-opt %s --qd-lower-exits --qd-check-nans=gradient=true | FileCheck %s --check-prefixes=CHECK,GRADIENT

qd.param @n slot 3 : i32
qd.param @data slot 4 : !qd.ndarray<?xf32>
qd.kernel @nans {
  %zero = arith.constant 0 : i32
  %n = qd.get @n : i32
  %data = qd.get @data : !qd.ndarray<?xf32>
  // CHECK: qd.parallel (%[[I:.*]]: i32)
  qd.parallel (%i: i32) = (%zero) to (%n) {
    // These make no NaN out of numbers.
    // CHECK:     %[[X:.*]] = qd.load
    // CHECK-NOT: qd.assert
    %x = qd.load %data[%i : i32] : !qd.ndarray<?xf32>
    %grown = math.exp %x : f32
    %negated = arith.negf %grown : f32
    qd.store %negated, %data[%i : i32] : !qd.ndarray<?xf32>
    // A gradient names only the parallel loop.
    // CHECK:    ^bb0(%[[K:.*]]: i32):
    // CHECK:    %[[ROOT:.*]] = math.sqrt %[[X]]
    // CHECK:    arith.cmpf une, %[[ROOT]], %[[ROOT]]
    // PRIMAL:   qd.assert {{.*}}sqrt({f32:g}) is not a number, at {{.*}}(%[[X]], %[[I]], %[[K]] :
    // GRADIENT: qd.assert {{.*}}is not a number in the gradient, at {{.*}}(%[[X]], %[[I]] :
    qd.for %k: i32 = %zero to %n {
      %root = math.sqrt %x : f32
      qd.store %root, %data[%k : i32] : !qd.ndarray<?xf32>
      qd.break
    }
    // A quotient is checked after the select that may discard it.
    // CHECK:      arith.divf
    // CHECK-NEXT: arith.select
    // CHECK:      qd.assert {{.*}}{f32:g} / {f32:g}
    %is_safe = arith.cmpf ogt, %x, %grown : f32
    %quotient = arith.divf %grown, %x : f32
    %chosen = arith.select %is_safe, %quotient, %x : f32
    qd.store %chosen, %data[%i : i32] : !qd.ndarray<?xf32>
  }
}
