// RUN: qd-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{is a scalar, which has no layout}}
qd.param @x slot 3 strided : f32

// -----

// expected-error @below {{has an order that is no permutation of its axes}}
qd.param @x slot 3 order [0, 0] : !qd.ndarray<?x?xf32>

// -----

// expected-error @below {{has more origins than axes}}
qd.field @x origin [0, 0] : !qd.field<4xf32>

// -----

qd.tree slot 3 bytes 64 {
  // expected-error @below {{needs one size, not negative, for each axis}}
  qd.dense axes [0, 1] sizes [4] offset 0 cell 4 {
  ^empty:
  }
}

// -----

qd.tree slot 3 bytes 64 {
  // expected-error @below {{needs one size, not negative, for each axis}}
  qd.dense axes [0] sizes [-4] offset 0 cell 4 {
  ^empty:
  }
}

// -----

qd.field @x origin [0] : !qd.field<4xf32>
qd.tree slot 3 bytes 64 {
  qd.dense axes [0] sizes [4] offset 0 cell 8 {
    // expected-error @below {{names no field: @y}}
    qd.place @y[0] offset 0
  }
}

// -----

qd.field @x origin [0] : !qd.field<4x2xf32>
qd.tree slot 3 bytes 64 {
  qd.dense axes [0] sizes [4] offset 0 cell 8 {
    // expected-error @below {{names a component that the field lacks}}
    qd.place @x[2] offset 0
  }
}

// -----

qd.field @x origin [0] : !qd.field<4xf32>
qd.tree slot 3 bytes 64 {
  qd.dense axes [0, 1] sizes [4, 2] offset 0 cell 8 {
    // expected-error @below {{is under an axis that the field lacks}}
    qd.place @x[0] offset 0
  }
}

// -----

qd.field @x origin [0] : !qd.field<4xf32>
qd.tree slot 3 bytes 64 {
  qd.dense axes [0] sizes [8] offset 0 cell 8 {
    // expected-error @below {{is under nodes of another shape}}
    qd.place @x[0] offset 0
  }
}

// -----

func.func @f() {
  // expected-error @below {{names no parameter or field: @f}}
  %0 = qd.get @f : i32
  return
}

// -----

qd.param @x slot 3 : f32
func.func @f() {
  // expected-error @below {{must have the declared type 'f32'}}
  %0 = qd.get @x : i32
  return
}

// -----

func.func @f(%x: !qd.ndarray<?x3xf32>) {
  // expected-error @below {{names no run-time axis of the array}}
  %0 = qd.extent %x[1] : !qd.ndarray<?x3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs a static size}}
  %0 = qd.local : !qd.buffer<?xf32>
  return
}

// -----

func.func @f(%grid: !qd.ndarray<?x?xf32>, %n: i32) {
  // expected-error @+1 {{needs an array with one axis}}
  %view = qd.view %grid from %n size %n : !qd.ndarray<?x?xf32>
  return
}

// -----

// expected-error @+1 {{has no axis that could be thin}}
qd.param @x slot 3 thin : !qd.ndarray<3xf32>

// -----

// expected-error @+1 {{is a view, which needs an array with one axis}}
qd.param @x slot 3 view : !qd.ndarray<?x?xf32>
