// RUN: qd-opt %s --qd-visit-cells --split-input-file --verify-diagnostics

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
qd.kernel @k {
  %n = arith.constant 64 : i32
  // expected-error @below {{the loop must be over the axes of a placed field}}
  qd.parallel (%i: i32, %j: i32) = (%n, %n) to (%n, %n) attributes {cells = @x} {
  }
}

// -----

qd.kernel @k {
  %n = arith.constant 64 : i32
  // expected-error @below {{the loop must be over the axes of a placed field}}
  qd.parallel (%i: i32) = (%n) to (%n) attributes {cells = @missing} {
  }
}

// -----

qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}
qd.kernel @k {
  qd.task {
    %n = arith.constant 64 : i32
    // expected-error @below {{qd-visit-cells requires that kernels that loop over cells are not yet split into tasks}}
    qd.parallel (%i: i32) = (%n) to (%n) attributes {cells = @x} {
    }
  }
}
