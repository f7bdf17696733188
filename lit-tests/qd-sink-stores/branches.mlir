// RUN: qd-opt %s --qd-sink-stores | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256>} {
  qd.param @packed slot 3 : !qd.ndarray<?x2xi32>
  qd.param @strided slot 5 strided : !qd.ndarray<?x2xi32>

  // Stores to different components may pass each other.
  // CHECK-LABEL: func.func @in_any_order
  // CHECK:      %[[BOTH:.*]]:2 = scf.if
  // CHECK-NEXT:   scf.yield %arg2, %arg3
  // CHECK-NEXT: } else {
  // CHECK-NEXT:   scf.yield %arg3, %arg2
  // CHECK-NEXT: }
  // CHECK-NEXT: qd.store %[[BOTH]]#0, %{{.*}}[%i, %c0_i32
  // CHECK-NEXT: qd.store %[[BOTH]]#1, %{{.*}}[%i, %c1_i32
  func.func @in_any_order(%n: i32, %flag: i1, %a: i32, %b: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.get @packed : !qd.ndarray<?x2xi32>
    %y = qd.get @strided : !qd.ndarray<?x2xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      scf.if %flag {
        qd.store %a, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
        qd.store %b, %x[%i, %one : i32, i32] : !qd.ndarray<?x2xi32>
      } else {
        qd.store %a, %x[%i, %one : i32, i32] : !qd.ndarray<?x2xi32>
        qd.store %b, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
      }
    }
    return
  }

  // The second store may overwrite the first.
  // CHECK-LABEL: func.func @unknown_component
  // CHECK:      scf.if %arg1 {
  func.func @unknown_component(%n: i32, %flag: i1, %a: i32, %b: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.get @packed : !qd.ndarray<?x2xi32>
    %y = qd.get @strided : !qd.ndarray<?x2xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      scf.if %flag {
        qd.store %a, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
        qd.store %b, %x[%i, %a : i32, i32] : !qd.ndarray<?x2xi32>
      } else {
        qd.store %b, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
      }
    }
    return
  }

  // Two components of a strided array may be one place.
  // CHECK-LABEL: func.func @strides_may_be_zero
  // CHECK:      scf.if %arg1 {
  func.func @strides_may_be_zero(%n: i32, %flag: i1, %a: i32, %b: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.get @strided : !qd.ndarray<?x2xi32>
    %y = qd.get @strided : !qd.ndarray<?x2xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      scf.if %flag {
        qd.store %a, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
        qd.store %b, %x[%i, %one : i32, i32] : !qd.ndarray<?x2xi32>
      } else {
        qd.store %b, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
      }
    }
    return
  }

  // The load may read what was stored.
  // CHECK-LABEL: func.func @arguments_may_overlap
  // CHECK:      scf.if %arg1 {
  func.func @arguments_may_overlap(%n: i32, %flag: i1, %a: i32, %b: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.get @packed : !qd.ndarray<?x2xi32>
    %y = qd.get @strided : !qd.ndarray<?x2xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      scf.if %flag {
        qd.store %a, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
        %read = qd.load %y[%i, %one : i32, i32] : !qd.ndarray<?x2xi32>
      } else {
        qd.store %b, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
      }
    }
    return
  }

  // A check may end the launch between the store and the end of the branch.
  // CHECK-LABEL: func.func @other_effect
  // CHECK:      scf.if %arg1 {
  func.func @other_effect(%n: i32, %flag: i1, %a: i32, %b: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %x = qd.get @packed : !qd.ndarray<?x2xi32>
    %y = qd.get @strided : !qd.ndarray<?x2xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      scf.if %flag {
        qd.store %a, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
        qd.assert %flag, "never"
      } else {
        qd.store %b, %x[%i, %zero : i32, i32] : !qd.ndarray<?x2xi32>
      }
    }
    return
  }
}
