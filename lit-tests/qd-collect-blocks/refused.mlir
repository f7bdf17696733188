// RUN: qd-opt %s --qd-collect-blocks --split-input-file --verify-diagnostics

func.func private @f(%x: !qd.field<32xi32>, %i: i32) {
  // expected-error @below {{a field must come straight from a qd.get}}
  qd.deactivate %x[%i : i32] : !qd.field<32xi32>
  return
}
qd.field @x origin [0] : !qd.field<32xi32>
qd.tree slot 3 bytes 544 {
  qd.dynamic axes [0] sizes [32] offset 0 cell 4 chunk 8 pool [64, 8, 1] {
    qd.place @x[0] offset 0
  }
}
qd.kernel @k {
  %i = qd.slot 4 : i32
  %x = qd.get @x : !qd.field<32xi32>
  func.call @f(%x, %i) : (!qd.field<32xi32>, i32) -> ()
}

// -----

qd.field @x origin [0] : !qd.field<32xi32>
qd.tree slot 3 bytes 544 {
  qd.dynamic axes [0] sizes [32] offset 0 cell 4 chunk 8 pool [64, 8, 1] {
    qd.place @x[0] offset 0
  }
}
qd.kernel @k {
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<32xi32>
    // expected-error @below {{qd-collect-blocks requires that kernels that deactivate are not yet split into tasks}}
    qd.deactivate %x[%i : i32] : !qd.field<32xi32>
  }
}
