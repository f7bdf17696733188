// RUN: qd-opt %s --qd-fuse-loops --split-input-file --verify-diagnostics | FileCheck %s

module attributes {qd.disjoint, qd.target = #qd.cpu<vector_bits = 256>} {
  qd.param @count slot 3 : i32
  qd.param @x slot 4 : !qd.ndarray<?xi32>
  qd.param @y slot 6 : !qd.ndarray<?xi32>
  qd.field @a origin [0] : !qd.field<64xi32>
  qd.field @b origin [0] : !qd.field<64xi32>
  qd.field @total origin [] : !qd.field<i32>

  // CHECK-LABEL: qd.kernel @same_range
  // CHECK:         qd.parallel (%[[I:.*]]: i32)
  // CHECK-NEXT:      qd.store %[[I]], %a[%[[I]] :
  // CHECK-NEXT:      %[[V:.*]] = qd.load %a[%[[I]] :
  // CHECK-NEXT:      qd.store %[[V]], %b[%[[I]] :
  // CHECK-NOT:     qd.parallel
  qd.kernel @same_range {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    // expected-remark @below {{fused with the loop before it}}
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @margins
  // CHECK:         qd.parallel (%[[I:.*]]: i32) = (%c0_i32) to (%c64_i32)
  // CHECK-NEXT:      arith.cmpi slt, %[[I]], %c63_i32
  // CHECK-NEXT:      scf.if
  // CHECK-NEXT:        qd.store %[[I]], %a
  // CHECK:           arith.cmpi sge, %[[I]], %c1_i32
  // CHECK-NEXT:      scf.if
  // CHECK-NEXT:        qd.load %a
  // CHECK-NOT:     qd.parallel
  qd.kernel @margins {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %most = arith.constant 63 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %b = qd.get @b : !qd.field<64xi32>
    qd.parallel (%i: i32) = (%zero) to (%most) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    // expected-remark @below {{fused with the loop before it}}
    qd.parallel (%i: i32) = (%one) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      qd.store %v, %b[%i : i32] : !qd.field<64xi32>
    }
  }

  // CHECK-LABEL: qd.kernel @then_a_sum
  // CHECK:         qd.parallel
  // CHECK-NOT:     qd.parallel
  qd.kernel @then_a_sum {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %a = qd.get @a : !qd.field<64xi32>
    %total = qd.get @total : !qd.field<i32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      qd.store %i, %a[%i : i32] : !qd.field<64xi32>
    }
    // expected-remark @below {{fused with the loop before it}}
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %a[%i : i32] : !qd.field<64xi32>
      %old = qd.atomic add %v, %total[] : !qd.field<i32>
    }
  }

  // CHECK-LABEL: qd.kernel @disjoint_arguments
  // CHECK-SAME:    depends_on_overlap
  // CHECK:         qd.parallel
  // CHECK-NOT:     qd.parallel
  qd.kernel @disjoint_arguments {
    %zero = arith.constant 0 : i32
    %count = qd.get @count : i32
    %x = qd.get @x : !qd.ndarray<?xi32>
    %y = qd.get @y : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%count) {
      qd.store %i, %x[%i : i32] : !qd.ndarray<?xi32>
    }
    // expected-remark @below {{fused with the loop before it}}
    qd.parallel (%i: i32) = (%zero) to (%count) {
      %v = qd.load %x[%i : i32] : !qd.ndarray<?xi32>
      qd.store %v, %y[%i : i32] : !qd.ndarray<?xi32>
    }
  }
}
