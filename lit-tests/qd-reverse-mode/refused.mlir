// RUN: qd-opt %s --qd-reverse-mode --split-input-file --verify-diagnostics

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @overwrite {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  // expected-error @below {{overwrites it. Launch the kernel under qd.ad.Tape}}
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  %sine = math.sin %a : f32
  qd.store %sine, %x[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @neighbour {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  qd.parallel (%i: i32) = (%one) to (%n) {
    %left = arith.subi %i, %one : i32
    // expected-error @below {{reads what another iteration of the parallel loop writes}}
    %a = qd.load %y[%left : i32] : !qd.ndarray<?xf32>
    qd.store %a, %y[%i : i32] : !qd.ndarray<?xf32>
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @unknown {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  // expected-error @below {{math.erf has no rule for its derivative}}
  %b = math.erf %a : f32
  qd.store %b, %y[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

// expected-error @below {{an array and its derivative must have one type, shape and offset}}
qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf64>
qd.kernel @mismatch {
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  // expected-error @below {{the result of an atomic update cannot be differentiated}}
  %old = qd.atomic add %a, %y[%zero : i32] : !qd.ndarray<?xf32>
  qd.store %old, %y[%one : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  // expected-error @below {{the gradient of this product needs the value that it replaces}}
  %old = qd.atomic mul %a, %y[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.slot 11 : i32
  %table = qd.local : !qd.local<2xf32>
  qd.parallel (%i: i32) = (%zero) to (%n) {
    %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
    // expected-error @below {{the gradient cannot tell for certain which of these updates wins}}
    %old = qd.atomic max %a, %table[%i : i32] : !qd.local<2xf32>
  }
  %most = qd.load %table[%zero : i32] : !qd.local<2xf32>
  qd.store %most, %y[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.slot 11 : i32
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  // expected-error @below {{this loop needs a tape, and the module has no qd.tape_slot}}
  %end = scf.for %k = %zero to %n step %one iter_args(%value = %a) -> f32 : i32 {
    %next = math.sin %value : f32
    scf.yield %next : f32
  }
  qd.store %end, %y[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  // expected-error @below {{the gradient needs this random number, and cannot compute it again}}
  %bits = qd.random
  %scale = arith.sitofp %bits : i64 to f32
  %b = arith.mulf %a, %scale : f32
  qd.store %b, %y[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = qd.slot 11 : i32
  %again = qd.slot 12 : i1
  // expected-error @below {{a loop that holds parallel loops has no gradient kernel}}
  qd.repeat {
    qd.parallel (%i: i32) = (%zero) to (%n) {
    }
    qd.yield %again : i1
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = qd.slot 11 : i32
  // expected-error @below {{a loop must count by one to be differentiated}}
  scf.for %k = %zero to %n step %n : i32 {
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = qd.slot 11 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  qd.parallel (%i: i32) = (%zero) to (%n) {
    // expected-error @below {{the gradient needs this value from another thread}}
    %other = qd.shuffle %i from %zero
    %a = qd.load %x[%other : i32] : !qd.ndarray<?xf32>
    qd.store %a, %x[%i : i32] : !qd.ndarray<?xf32>
  }
}

// -----

func.func private @forever() {
  func.call @forever() : () -> ()
  return
}
qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{a recursive function cannot be differentiated}}
  func.call @forever() : () -> ()
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %dx = qd.get @dx : !qd.ndarray<?xf32>
  // expected-error @below {{Cannot automatically differentiate through a grad tensor}}
  %a = qd.load %dx[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %n = qd.slot 11 : i32
  // expected-error @below {{qd-reverse-mode requires that loops with exits are lowered}}
  qd.for %i: i32 = %zero to %n {
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{qd-reverse-mode requires that kernels are not yet split into tasks}}
  qd.task {
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{qd-reverse-mode requires that concurrent branches are put in order}}
  qd.concurrent {
  }, {
  }
}
