// RUN: qd-opt %s --qd-reverse-mode --split-input-file --verify-diagnostics

qd.param @x slot 3 {qd.partner = @dx} : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 {qd.partner = @dy} : !qd.ndarray<?xf32>
qd.param @dy slot 9 : !qd.ndarray<?xf32>
qd.kernel @overwrite {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %n = qd.extent %x[0] : !qd.ndarray<?xf32>
  // expected-error @below {{the gradient needs the value that this element has here}}
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  %sine = math.sin %a : f32
  qd.store %sine, %x[%zero : i32] : !qd.ndarray<?xf32>
}

// -----

qd.param @x slot 3 {qd.partner = @dx} : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 {qd.partner = @dy} : !qd.ndarray<?xf32>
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

qd.param @x slot 3 {qd.partner = @dx} : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
qd.param @y slot 7 {qd.partner = @dy} : !qd.ndarray<?xf32>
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
qd.param @x slot 3 {qd.partner = @dx} : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf64>
qd.kernel @mismatch {
}
