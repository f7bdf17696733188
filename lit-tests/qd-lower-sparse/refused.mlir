// RUN: qd-opt %s --qd-lower-sparse --split-input-file --verify-diagnostics

func.func @f(%x: !qd.field<64xi32>, %i: i32) {
  // expected-error @below {{a field must come straight from a qd.get}}
  qd.activate %x[%i : i32] : !qd.field<64xi32>
  return
}

// -----

qd.field @x origin [0] : !qd.field<8x2xf32>
qd.tree slot 3 bytes 80 {
  qd.bitmasked axes [0] sizes [8] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
  qd.bitmasked axes [0] sizes [8] offset 40 cell 4 {
    qd.place @x[1] offset 0
  }
}
func.func @f(%i: i32) {
  %x = qd.get @x : !qd.field<8x2xf32>
  // expected-error @below {{the component must be a constant in range}}
  qd.deactivate %x[%i, %i : i32, i32] : !qd.field<8x2xf32>
  return
}

// -----

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 256 {
  qd.dense axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
func.func @f(%i: i32) {
  %x = qd.get @x : !qd.field<64xi32>
  // expected-error @below {{this needs a sparse node}}
  qd.deactivate %x[%i : i32] : !qd.field<64xi32>
  return
}

// -----

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
func.func @f(%i: i32) {
  %x = qd.get @x : !qd.field<64xi32>
  // expected-error @below {{this needs a dynamic node}}
  %at = qd.append %x[%i : i32] : !qd.field<64xi32>
  return
}

// -----

// expected-error @below {{each component of a field must be placed once, and all in one tree}}
qd.field @x origin [0] : !qd.field<64xi32>
func.func @f(%i: i32) {
  %x = qd.get @x : !qd.field<64xi32>
  qd.activate %x[%i : i32] : !qd.field<64xi32>
  return
}

// -----

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
qd.kernel @k {
  %n = arith.constant 64 : i32
  // expected-error @below {{qd-lower-sparse requires that loops over cells are lowered}}
  qd.parallel (%i: i32) = (%n) to (%n) attributes {cells = @x} {
  }
}

// -----

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
func.func @f(%i: i32) {
  %x = qd.get @x : !qd.field<64xi32>
  // expected-error @below {{the field has no such axis}}
  %first, %end = qd.active_run %x[%i : i32] {axis = 1 : i64} : !qd.field<64xi32>
  return
}
