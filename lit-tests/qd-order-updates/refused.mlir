// RUN: qd-opt %s --split-input-file --qd-order-updates --verify-diagnostics

module attributes {qd.deterministic} {
  qd.param @y slot 3 : !qd.ndarray<?xf32>
  qd.kernel @read_after_barrier {
    qd.task {
      %n = arith.constant 8 : i32
      %term = arith.constant 0.1 : f32
      %y = qd.get @y : !qd.ndarray<?xf32>
      qd.parallel (%i: i32) = (%n) to (%n) {
        %0 = qd.atomic add %term, %y[%n : i32] : !qd.ndarray<?xf32>
        qd.barrier block
        // expected-error @below {{the threads of a block cannot work together}}
        %1 = qd.load %y[%n : i32] : !qd.ndarray<?xf32>
      }
    }
  }
}

// -----

module attributes {qd.deterministic, qd.gpu = "vulkan"} {
  qd.kernel @shared_sum {
    qd.task {
      %n = arith.constant 8 : i32
      %term = arith.constant 0.1 : f32
      qd.parallel (%i: i32) = (%n) to (%n) {
        %shared = qd.shared : !qd.local<f32>
        // expected-error @below {{an atomic on a shared array only for integers}}
        %0 = qd.atomic add %term, %shared[] : !qd.local<f32>
      }
    }
  }
}
