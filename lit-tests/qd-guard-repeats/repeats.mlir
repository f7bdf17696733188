// RUN: qd-opt %s --qd-guard-repeats --split-input-file | FileCheck %s

module attributes {qd.rounds_per_wait = 4} {
  // The outer repeat is left alone, and the inner one's flag is set each time that it is entered.
  // CHECK-LABEL: qd.kernel @nested
  // CHECK-NEXT:    qd.repeat while scratch 0 {
  // CHECK-NEXT:      qd.task grid
  // CHECK-NEXT:        %[[ONE:.*]] = arith.constant 1
  // CHECK-NEXT:        %[[FLAG:.*]] = qd.scratch 8
  // CHECK:             qd.store %[[ONE]], %[[FLAG]]
  // CHECK:           qd.repeat while scratch 8 attributes {rounds_per_test = 4 : i64} {
  // CHECK-NEXT:        qd.task
  // CHECK-NEXT:          qd.scratch 8
  // CHECK:               qd.exit
  // CHECK:               qd.fence block
  // CHECK:             qd.task
  // CHECK:               qd.exit
  // CHECK:               qd.fence device
  // CHECK-NOT:       qd.exit
  qd.kernel @nested scratch 16 {
    qd.repeat while scratch 0 {
      qd.repeat while scratch 8 {
        qd.task grid <size = resident> {
          qd.fence block
        }
        qd.task grid <size = single> {
          qd.fence device
        }
      }
      qd.task grid <size = single> {
      }
    }
  }

  // CHECK-LABEL: qd.kernel @prints
  // CHECK-NEXT:    qd.repeat while scratch 0 {
  // CHECK-NOT:       qd.exit
  qd.kernel @prints scratch 8 {
    qd.repeat while scratch 0 {
      qd.task grid <size = single> {
        qd.print "again"
      }
    }
  }

  // The rest of the last round would be skipped.
  // CHECK-LABEL: qd.kernel @sets_its_flag_early
  // CHECK-NEXT:    qd.repeat while scratch 0 {
  // CHECK-NOT:       qd.exit
  qd.kernel @sets_its_flag_early scratch 8 {
    qd.repeat while scratch 0 {
      qd.task grid <size = single> {
        %zero = arith.constant 0 : i32
        %flag = qd.scratch 0 : !qd.buffer<1xi32>
        qd.store %zero, %flag[%zero : i32] : !qd.buffer<1xi32>
      }
      qd.task grid <size = single> {
      }
    }
  }
}

// -----

// CHECK-LABEL: qd.kernel @not_asked_for
// CHECK-NEXT:    qd.repeat while scratch 0 {
// CHECK-NOT:       qd.exit
qd.kernel @not_asked_for scratch 8 {
  qd.repeat while scratch 0 {
    qd.task grid <size = single> {
    }
  }
}
