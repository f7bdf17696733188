// Each construct that the stage lowers is illegal after it.
//
// RUN: qd-opt %s --qd-verify-stage=stage=simplified --split-input-file --verify-diagnostics

qd.param @x slot 3 : !qd.ndarray<?xf32>
qd.kernel @k {
  %n = arith.constant 4 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  // expected-error @+1 {{views are lowered (qd-lower-views)}}
  %view = qd.view %x from %n size %n : !qd.ndarray<?xf32>
}

// -----

qd.kernel @k {
  %n = arith.constant 4 : i32
  // expected-error @+1 {{loops with exits are lowered (qd-lower-exits)}}
  qd.for %i: i32 = %n to %n {
  }
}

// -----

func.func private @f() {
  return
}
qd.kernel @k {
  // expected-error @+1 {{only recursive functions are called (qd-inline)}}
  func.call @f() : () -> ()
}

// -----

qd.kernel @k {
  %x = arith.constant 1.0 : f32
  // expected-error @+1 {{rounding is decided (qd-decide-rounding)}}
  %y = arith.addf %x, %x fastmath<reassoc,nsz,arcp,contract,afn> : f32
}

// -----

qd.kernel @k {
  %x = arith.constant 1.0 : f32
  // expected-error @+1 {{the ops that steer differentiation are gone (qd-strip-autodiff-ops)}}
  %y = qd.detach %x : f32
}

// -----

qd.kernel @k {
  // expected-error @+1 {{random numbers are lowered (qd-lower-random)}}
  %bits = qd.random
}

// -----

qd.field @f origin [0] : !qd.field<4xf32>
qd.kernel @k {
  %n = arith.constant 4 : i32
  // expected-error @+1 {{loops over cells are lowered (qd-visit-cells)}}
  qd.parallel (%i: i32) = (%n) to (%n) attributes {cells = @f} {
  }
}

// -----

// A recursive call is legal.
func.func @f() {
  call @f() : () -> ()
  return
}
