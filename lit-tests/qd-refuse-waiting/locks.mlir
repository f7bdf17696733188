// RUN: qd-opt %s --split-input-file --qd-refuse-waiting --verify-diagnostics

module attributes {qd.deterministic} {
  qd.param @lock slot 3 : !qd.ndarray<?xi32>
  qd.kernel @spins {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %lock = qd.get @lock : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%one) {
      scf.while : () -> () {
        // expected-error @below {{lets one iteration wait for another}}
        %seen = qd.compare_swap %zero, %one, %lock[%zero : i32] : !qd.ndarray<?xi32>
        %taken = arith.cmpi ne, %seen, %zero : i32
        scf.condition(%taken)
      } do {
        scf.yield
      }
    }
  }
}

// -----

// One try can be put in order.
module attributes {qd.deterministic} {
  qd.param @lock slot 3 : !qd.ndarray<?xi32>
  qd.kernel @tries_once {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %lock = qd.get @lock : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%one) {
      %seen = qd.compare_swap %zero, %one, %lock[%zero : i32] : !qd.ndarray<?xi32>
    }
  }
}

// -----

module {
  qd.param @lock slot 3 : !qd.ndarray<?xi32>
  qd.kernel @not_deterministic {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %lock = qd.get @lock : !qd.ndarray<?xi32>
    qd.parallel (%i: i32) = (%zero) to (%one) {
      scf.while : () -> () {
        %seen = qd.compare_swap %zero, %one, %lock[%zero : i32] : !qd.ndarray<?xi32>
        %taken = arith.cmpi ne, %seen, %zero : i32
        scf.condition(%taken)
      } do {
        scf.yield
      }
    }
  }
}

// -----

module attributes {qd.deterministic} {
  qd.kernel @times_itself {
    // expected-error @below {{the clock differs between runs, which deterministic=True does not allow}}
    %now = qd.clock
  }
}
