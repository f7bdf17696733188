// RUN: qd-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expects parent op to be one of 'qd.kernel, qd.repeat, qd.concurrent'}}
qd.task {
}

// -----

// expected-error @below {{region should have no arguments}}
qd.kernel @k {
^start(%x: i32):
}

// -----

qd.kernel @k {
  // expected-error @below {{holds more than one parallel loop}}
  qd.task {
    %n = arith.constant 1 : i32
    qd.parallel (%i: i32) = (%n) to (%n) {
    }
    qd.parallel (%i: i32) = (%n) to (%n) {
    }
  }
}

// -----

qd.kernel @k {
  qd.task {
    %n = arith.constant 1 : i32
    // expected-error @below {{has effects, so it cannot precede the parallel loop of a task}}
    qd.print "early"
    qd.parallel (%i: i32) = (%n) to (%n) {
    }
  }
}

// -----

qd.kernel @k {
  // expected-error @below {{must yield ()}}
  qd.task {
    %n = arith.constant 1 : i32
    qd.yield %n : i32
  }
}

// -----

qd.kernel @k {
  // expected-error @below {{names no function: @absent}}
  qd.dispatch @absent
}

// -----

func.func @f() {
  // expected-error @below {{needs at least one index, and two bounds of the type of each}}
  qd.parallel () = () to () {
  }
  return
}

// -----

func.func @f(%n: i32) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    // expected-error @below {{cannot be inside another parallel loop}}
    qd.parallel (%j: i32) = (%n) to (%n) {
    }
  }
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{needs one update for each result}}
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [add, add] -> i32 {
    qd.yield %i : i32
  }
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{can only reduce with an update whose order does not matter}}
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [exchange] -> i32 {
    qd.yield %i : i32
  }
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{unknown update 'mean'}}
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [mean] -> i32 {
  }
  return
}

// -----

func.func @f(%n: i32, %v: f32) {
  // expected-error @below {{cannot apply umin to a float}}
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [umin] -> f32 {
    qd.yield %v : f32
  }
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{must yield ('f32')}}
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [add] -> f32 {
    qd.yield %i : i32
  }
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{needs one index of the type of its bounds}}
  "qd.for"(%n, %n) ({
  ^body(%i: i64):
    qd.yield
  }) : (i32, i32) -> ()
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{must yield ()}}
  qd.for %i: i32 = %n to %n {
    qd.yield %i : i32
  }
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @below {{must yield ('i1')}}
  qd.while {
    qd.yield %n : i32
  } do {
  }
  return
}

// -----

func.func @f(%n: i32) {
  qd.for %i: i32 = %n to %n {
    // expected-error @below {{must be the last op before the terminator}}
    qd.continue
    qd.print "dead"
  }
  return
}

// -----

func.func @f(%n: i32) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    // expected-error @below {{cannot leave a parallel loop}}
    qd.break
  }
  return
}

// -----

func.func @f(%n: i32) {
  qd.for %i: i32 = %n to %n {
    // expected-error @below {{is not inside enough loops}}
    qd.break depth 2
  }
  return
}

// -----

func.func @f(%n: i32) {
  qd.for %i: i32 = %n to %n {
    // expected-error @below {{whose value is positive}}
    qd.break depth 0
  }
  return
}

// -----

func.func @f(%c: i1) {
  qd.while {
    // expected-error @below {{is not inside enough loops}}
    qd.break
    qd.yield %c : i1
  } do {
  }
  return
}

// -----

func.func @f(%n: i32) {
  %0 = qd.parallel (%i: i32) = (%n) to (%n) reduce [add] -> i32 {
    // expected-error @below {{is not inside enough loops}}
    qd.continue
    qd.yield %i : i32
  }
  return
}
