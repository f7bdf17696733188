// RUN: qd-opt %s --qd-record-forward --qd-promote-variables --canonicalize --cse --split-input-file | FileCheck %s

// The cosine needs the value that is overwritten. It is logged if the log is long enough, and the kernel yields its size.
// CHECK-LABEL: qd.kernel @in_place
// CHECK:         %[[CAPACITY:.*]] = qd.slot 14 : i64
// CHECK:         qd.parallel
// CHECK:           %[[A:.*]] = qd.load
// CHECK:           arith.cmpi sle, %{{.*}}, %[[CAPACITY]]
// CHECK:           scf.if
// CHECK:             %[[BITS:.*]] = arith.bitcast %[[A]]
// CHECK:             %[[LOG:.*]] = qd.slot 13
// CHECK:             qd.store %[[BITS]], %[[LOG]]
// CHECK:           math.sin %[[A]]
// CHECK:         qd.yield %{{.*}} : i64
module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.kernel @in_place {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %b = math.sin %a : f32
      qd.store %b, %x[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}

// -----

// The gradient can read it again.
// CHECK-LABEL: qd.kernel @apart
// CHECK-NOT:     qd.slot
// CHECK-NOT:     qd.yield %
module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
  qd.param @dy slot 9 : !qd.ndarray<?xf32>
  qd.kernel @apart {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    %y = qd.get @y : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %b = math.sin %a : f32
      qd.store %b, %y[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}

// -----

// It is overwritten, but the derivative does not depend on it.
// CHECK-LABEL: qd.kernel @linear
// CHECK-NOT:     qd.slot
// CHECK-NOT:     qd.yield %
module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.kernel @linear {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %b = arith.addf %a, %a : f32
      qd.store %b, %x[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}

// -----

// Without qd.disjoint, the two arrays may be one.
// CHECK-LABEL: qd.kernel @may_overlap
// CHECK:         qd.slot 13
module attributes {qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
  qd.param @dy slot 9 : !qd.ndarray<?xf32>
  qd.kernel @may_overlap {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    %y = qd.get @y : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %b = math.sin %a : f32
      qd.store %b, %y[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}
