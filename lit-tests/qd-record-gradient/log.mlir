// RUN: qd-opt %s --qd-record-gradient --qd-promote-variables --canonicalize --cse --split-input-file | FileCheck %s

// The old value comes from the log, and the array is not touched.
// CHECK-LABEL: qd.kernel @in_place
// CHECK:         %[[LOG:.*]] = qd.slot 13
// CHECK:         qd.parallel
// CHECK:           %[[BITS:.*]] = qd.load %[[LOG]]
// CHECK:           %[[A:.*]] = arith.bitcast %[[BITS]]
// CHECK-NOT:       {{qd.load|qd.store}}
// CHECK:           qd.atomic exchange
// CHECK:           math.cos %[[A]]
// CHECK:           qd.atomic add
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

// What the launch has left is read again.
// CHECK-LABEL: qd.kernel @apart
// CHECK-NOT:     qd.slot
// CHECK:         %[[X:.*]] = qd.get @x
// CHECK-NOT:     qd.slot
// CHECK:         %[[A:.*]] = qd.load %[[X]]
// CHECK:         math.cos %[[A]]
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

// A shared array has one for its adjoints, which starts as zeros, and the barrier stays between the two accesses.
// CHECK-LABEL: qd.kernel @staged
// CHECK:         %[[ADJOINTS:.*]] = qd.shared
// CHECK:         qd.store %{{.*}}, %[[ADJOINTS]]
// CHECK:         qd.barrier block
// CHECK:         qd.atomic add %{{.*}}, %[[ADJOINTS]]
// CHECK:         qd.barrier block
// CHECK:         qd.atomic exchange %{{.*}}, %[[ADJOINTS]]
module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.kernel @staged {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) attributes {block_dim = 4} {
      %staged = qd.shared : !qd.local<4xf32>
      %own = qd.thread_index block
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      qd.store %a, %staged[%own : i32] : !qd.local<4xf32>
      qd.barrier block
      %first = qd.load %staged[%zero : i32] : !qd.local<4xf32>
      qd.store %first, %x[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}

// -----

// CHECK-LABEL: qd.kernel @constants
// CHECK-NEXT:  }
qd.param @x slot 3 : !qd.ndarray<?xf32>
qd.kernel @constants {
  %zero = arith.constant 0 : i32
  %a = qd.slot 5 : f32
  %x = qd.get @x : !qd.ndarray<?xf32>
  qd.store %a, %x[%zero : i32] : !qd.ndarray<?xf32>
}
