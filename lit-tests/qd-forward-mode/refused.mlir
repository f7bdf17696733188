// RUN: qd-opt %s --qd-forward-mode --split-input-file --verify-diagnostics

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.slot 11 : i32
  qd.parallel (%i: i32) = (%zero) to (%n) {
    %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
    // Threads that work together cannot run in turn.
    qd.barrier block
    // expected-error @below {{the tangent of this update depends on the order in which iterations reach it}}
    %old = qd.atomic max %a, %y[%zero : i32] : !qd.ndarray<?xf32>
  }
}

// -----

// The constant may be either operand.
qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %n = qd.slot 11 : i32
  qd.parallel (%i: i32) = (%zero) to (%n) {
    %right = arith.addi %one, %i : i32
    // expected-error @below {{reads what another iteration of the parallel loop writes}}
    %a = qd.load %x[%right : i32] : !qd.ndarray<?xf32>
    qd.store %a, %x[%i : i32] : !qd.ndarray<?xf32>
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  // expected-error @below {{math.erf has no rule for its derivative}}
  %b = math.erf %a : f32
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
  %n = qd.slot 11 : i32
  // expected-error @below {{qd-forward-mode requires that loops with exits are lowered}}
  qd.for %i: i32 = %zero to %n {
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{qd-forward-mode requires that kernels are not yet split into tasks}}
  qd.task {
  }
}

// -----

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.kernel @k {
  // expected-error @below {{qd-forward-mode requires that concurrent branches are put in order}}
  qd.concurrent {
  }, {
  }
}
