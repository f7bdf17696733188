// The children of a tree, and those of each node, fit in their parent and do not overlap.
//
// RUN: qd-opt %s --split-input-file --verify-diagnostics

qd.tree slot 3 bytes 4 {
  // expected-error @+1 {{cannot be in a tree, which holds only nodes and places}}
  %zero = arith.constant 0 : i32
}

// -----

qd.field @x origin [] : !qd.field<f32>
qd.field @y origin [] : !qd.field<f32>
qd.tree slot 3 bytes 4 {
  // expected-error @+1 {{ends at byte 104 of a parent that has 4}}
  qd.place @x[0] offset 100
}

// -----

qd.field @x origin [] : !qd.field<f32>
qd.field @y origin [] : !qd.field<f32>
qd.tree slot 3 bytes 8 {
  qd.place @x[0] offset 0
  // expected-error @+1 {{starts at byte 2, inside a sibling that ends at byte 4}}
  qd.place @y[0] offset 2
}

// -----

// The mask comes after the cells.
qd.tree slot 3 bytes 32 {
  // expected-error @+1 {{ends at byte 36 of a parent that has 32}}
  qd.bitmasked axes [0] sizes [8] offset 0 cell 4 {
  }
}

// -----

qd.field @x origin [0] : !qd.field<8xf64>
qd.tree slot 3 bytes 64 {
  qd.dense axes [0] sizes [8] offset 0 cell 4 {
    // expected-error @+1 {{ends at byte 8 of a parent that has 4}}
    qd.place @x[0] offset 0
  }
}

// -----

qd.tree slot 3 bytes 64 {
  // expected-error @+1 {{has a pool outside the tree}}
  qd.pointer axes [0] sizes [4] offset 0 cell 4 pool [64, 4, 1] {
  }
}

// -----

qd.tree slot 3 bytes 64 {
  // expected-error @+1 {{needs at least one cell and one axis, and just one axis for a list}}
  qd.bitmasked axes [0] sizes [0] offset 0 cell 4 {
  }
}
