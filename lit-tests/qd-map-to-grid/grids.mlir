// How many threads each task gets, and what the host computes for that.
//
// RUN: qd-opt %s --split-input-file --qd-map-to-grid --canonicalize --cse | FileCheck %s
// RUN: qd-opt %s --split-input-file --qd-spread-loops --canonicalize --cse | FileCheck %s

// A serial task is left as it is.
// CHECK-LABEL: qd.kernel @serial attributes {first_computed_slot = 5 : i64} {
// CHECK-NEXT:    qd.task grid <size = single> {
// CHECK-NEXT:      %[[X:.*]] = qd.slot 4 : i32
// CHECK-NEXT:      qd.print "x"(%[[X]] : i32)
// CHECK-NEXT:    }
qd.kernel @serial {
  qd.task {
    %x = qd.slot 4 : i32
    qd.print "x" (%x : i32)
  }
}

// -----

// The steps give the slots from 5 on: 0, max(0, n), that minus 0, and that as an unsigned number. Both tasks share them.
// CHECK-LABEL: qd.kernel @repeated scratch 8 attributes {first_computed_slot = 5 : i64, host_steps = [
// CHECK-SAME:    #qd.host_step<operation = constant>,
// CHECK-SAME:    #qd.host_step<operation = max, bits = 32, operands = [5, 4]>,
// CHECK-SAME:    #qd.host_step<operation = sub, bits = 32, operands = [6, 5]>,
// CHECK-SAME:    #qd.host_step<operation = unsigned, bits = 32, operands = [7]>]}
// CHECK-NEXT:    qd.repeat while scratch 0 {
// CHECK-NEXT:      qd.concurrent {
// CHECK-NEXT:        qd.task grid <size = each, count_slot = 8, block_dim = 128> {
// CHECK:               scf.while
// CHECK:           }, {
// CHECK-NEXT:        qd.task grid <size = each, count_slot = 8, block_dim = 64> {
// CHECK-NOT:     qd.parallel
qd.kernel @repeated scratch 8 {
  qd.repeat while scratch 0 {
    qd.concurrent {
      qd.task {
        %zero = arith.constant 0 : i32
        %n = qd.slot 4 : i32
        qd.parallel (%i: i32) = (%zero) to (%n) {
          qd.fence device
        }
      }
    }, {
      qd.task {
        %zero = arith.constant 0 : i32
        %n = qd.slot 4 : i32
        qd.parallel (%i: i32) = (%zero) to (%n) attributes {block_dim = 64} {
          qd.fence device
        }
      }
    }
  }
}

// -----

// CUDA has a thread for each value of an `i32`, so the loop is only a test. It stays a loop if arrays may overlap, and
// a reduction takes no more blocks than fill the device.
// CHECK-LABEL: qd.kernel @cuda
// CHECK-SAME:    operation = overlap
// CHECK:         qd.task grid <size = exact,
// CHECK-NOT:       scf.while
// CHECK:           scf.if
// CHECK-NEXT:        qd.fence
// CHECK:         qd.task disjoint grid <size = each,
// CHECK:           scf.while
// CHECK:         qd.task grid <size = bounded,
module attributes {qd.gpu = "sm_90"} {
  qd.kernel @cuda {
    qd.task {
      %zero = arith.constant 0 : i32
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        qd.fence device
      }
    }
    qd.task disjoint {
      %zero = arith.constant 0 : i32
      %n = qd.slot 4 : i32
      qd.parallel (%i: i32) = (%zero) to (%n) {
        qd.fence device
      }
    }
    qd.task {
      %zero = arith.constant 0 : i32
      %n = qd.slot 4 : i32
      %sum = qd.parallel (%i: i32) = (%zero) to (%n) reduce [add] -> i32 {
        qd.yield %i : i32
      }
    }
  }
}
