// RUN: qd-opt %s --qd-lower-layouts --split-input-file --verify-diagnostics

// expected-error @below {{each component of a field must be placed once, and all in one tree}}
qd.field @x origin [] : !qd.field<2xf32>
qd.tree slot 3 bytes 8 {
  qd.place @x[1] offset 4
}

// -----

func.func @unknown_layout(%x: !qd.field<f32>) -> f32 {
  // expected-error @below {{an array or a field must come straight from a qd.get}}
  %0 = qd.load %x[] : !qd.field<f32>
  return %0 : f32
}

// -----

func.func @f(%x: !qd.ndarray<?xf32>) -> i32 {
  // expected-error @below {{an array or a field must come straight from a qd.get}}
  %0 = qd.extent %x[0] : !qd.ndarray<?xf32>
  return %0 : i32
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
  // expected-error @below {{qd-lower-layouts requires that sparse fields and the ops on cells are lowered}}
  qd.store %i, %x[%i : i32] : !qd.field<64xi32>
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
  // expected-error @below {{qd-lower-layouts requires that the ops that steer differentiation are gone}}
  qd.stop_grad %x : !qd.field<64xi32>
  return
}

// -----

qd.field @x origin [] : !qd.field<i32>
qd.tree slot 3 bytes 4 {
  qd.packed axes [] sizes [] offset 0 cell 4 word 32 {
    qd.place @x[0] offset 0 digits <count = 4>
  }
}
func.func @f(%i: i32) {
  %x = qd.get @x : !qd.field<i32>
  // expected-error @below {{qd-lower-layouts requires that quantised fields are lowered (qd-lower-quantised)}}
  qd.store %i, %x[] : !qd.field<i32>
  return
}
