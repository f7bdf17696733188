// The scalars in a word fit into it, and into the types of their fields.
//
// RUN: qd-opt %s --split-input-file --verify-diagnostics

qd.field @x origin [] : !qd.field<i32>
qd.tree slot 3 bytes 8 {
  // expected-error @+1 {{needs a word of 8, 16, 32 or 64 bits that holds all of its cells}}
  qd.packed axes [] sizes [] offset 0 cell 9 word 8 {
    qd.place @x[0] offset 0 digits <count = 4>
  }
}

// -----

qd.field @x origin [] : !qd.field<i32>
qd.tree slot 3 bytes 8 {
  // expected-error @+1 {{names no field of words of its width}}
  qd.packed axes [] sizes [] offset 0 cell 4 word 8 as @x {
    qd.place @x[0] offset 0 digits <count = 4>
  }
}

// -----

qd.field @x origin [] : !qd.field<i32>
qd.tree slot 3 bytes 8 {
  qd.packed axes [] sizes [] offset 0 cell 4 word 8 {
    // expected-error @+1 {{cannot be in a word, which holds only places with digits at offset 0}}
    qd.place @x[0] offset 0
  }
}

// -----

qd.field @x origin [] : !qd.field<i32>
qd.tree slot 3 bytes 8 {
  qd.packed axes [] sizes [] offset 0 cell 4 word 8 {
    // expected-error @+1 {{has bits outside its cell, or in those of a sibling}}
    qd.place @x[0] offset 0 digits <first = 1, count = 4>
  }
}

// -----

qd.field @x origin [] : !qd.field<i8>
qd.tree slot 3 bytes 8 {
  qd.packed axes [] sizes [] offset 0 cell 9 word 16 {
    // expected-error @+1 {{has a format that does not suit the type of its field}}
    qd.place @x[0] offset 0 digits <count = 9>
  }
}

// -----

qd.field @x origin [] : !qd.field<f32>
qd.tree slot 3 bytes 8 {
  qd.packed axes [] sizes [] offset 0 cell 9 word 16 {
    // expected-error @+1 {{has a format that does not suit the type of its field}}
    qd.place @x[0] offset 0 digits <count = 9>
  }
}

// -----

qd.field @x origin [] : !qd.field<f32>
qd.tree slot 3 bytes 8 {
  qd.packed axes [] sizes [] offset 0 cell 16 word 16 {
    // expected-error @+1 {{has a format that does not suit the type of its field}}
    qd.place @x[0] offset 0 digits <count = 4> exponent <first = 4, count = 9>
  }
}

// -----

qd.field @x origin [] : !qd.field<i32>
qd.tree slot 3 bytes 8 {
  // expected-error @+1 {{has digits, so it must be in a qd.packed}}
  qd.place @x[0] offset 0 digits <count = 4>
}

// -----

// expected-error @+1 {{expected one or more of the bits from 0 to 63}}
#bits = #qd.bits<first = 60, count = 5>
