// RUN: qd-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !qd.field<4x4xf32>, %i: i32) {
  // expected-error @below {{has 1 indices for 2 dimensions}}
  %0 = qd.load %x[%i : i32] : !qd.field<4x4xf32>
  return
}

// -----

func.func @f(%x: !qd.local<4xi32>, %v: i32) {
  // expected-error @below {{has 0 indices for 1 dimensions}}
  %0 = qd.atomic add %v, %x[] : !qd.local<4xi32>
  return
}

// -----

func.func @f(%x: !qd.local<4xi8>, %i: i8) {
  // expected-error @below {{must be variadic of i32 or i64}}
  qd.store %i, %x[%i : i8] : !qd.local<4xi8>
  return
}

// -----

func.func @f(%x: !qd.local<f32>, %v: i32) {
  // expected-error @below {{value has the element type of the memory}}
  "qd.store"(%v, %x) : (i32, !qd.local<f32>) -> ()
  return
}

// -----

func.func @f(%x: !qd.local<f32>, %v: f32) {
  // expected-error @below {{cannot apply bit_or to a float}}
  %0 = qd.atomic bit_or %v, %x[] : !qd.local<f32>
  return
}

// -----

func.func @f(%x: !qd.local<f32>, %v: f32) {
  // expected-error @below {{must be signless integer}}
  %0 = qd.compare_swap %v, %v, %x[] : !qd.local<f32>
  return
}

// -----

func.func @f(%x: !qd.buffer<?xf32>, %i: i32, %mask: vector<4xi1>) {
  // expected-error @below {{needs lanes of the buffer's element type}}
  %0 = qd.masked_load %x[%i : i32] stride 1 if %mask : !qd.buffer<?xf32>, vector<4xi32>
  return
}

// -----

func.func @f(%x: !qd.buffer<?xf32>, %i: i32, %mask: vector<4xi1>) {
  // expected-error @below {{needs either one offset and a stride, or an offset for each lane}}
  %0 = qd.masked_load %x[%i : i32] if %mask : !qd.buffer<?xf32>, vector<4xf32>
  return
}

// -----

func.func @f(%x: !qd.buffer<?xf32>, %at: vector<2xi32>, %mask: vector<4xi1>, %v: vector<4xf32>) {
  // expected-error @below {{needs either one offset and a stride, or an offset for each lane}}
  qd.masked_store %v, %x[%at : vector<2xi32>] if %mask : !qd.buffer<?xf32>, vector<4xf32>
  return
}

// -----

func.func @f(%x: !qd.buffer<?xf32>, %i: i32, %mask: vector<2xi1>) {
  // expected-error @below {{the mask has one bit for each lane}}
  %0 = "qd.masked_load"(%x, %i, %mask) {stride = 1} : (!qd.buffer<?xf32>, i32, vector<2xi1>) -> vector<4xf32>
  return
}
