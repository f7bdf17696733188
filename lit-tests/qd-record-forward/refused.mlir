// RUN: qd-opt %s --qd-record-forward=repeatable=true --split-input-file --verify-diagnostics

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>
// expected-error @below {{a recorded kernel may need a log, and the module has no qd.tape_slot}}
qd.kernel @k {
}

// -----

module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.field @x origin [0] shadow @dx : !qd.field<64xf32>
  qd.field @dx origin [0] : !qd.field<64xf32>
  qd.tree slot 3 bytes 528 {
    qd.bitmasked axes [0] sizes [64] offset 0 cell 8 {
      qd.place @x[0] offset 0
      qd.place @dx[0] offset 4
    }
  }
  qd.kernel @k {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xf32>
    %a = qd.load %x[%i : i32] : !qd.field<64xf32>
    // expected-error @below {{this deactivates cells that the same kernel differentiates}}
    qd.deactivate %x[%i : i32] : !qd.field<64xf32>
    qd.store %a, %x[%i : i32] : !qd.field<64xf32>
  }
}

// -----

module attributes {qd.disjoint, qd.tape_slot = 11 : i64} {
  qd.field @x origin [0] shadow @dx : !qd.field<64xf32>
  qd.field @dx origin [0] : !qd.field<64xf32>
  qd.tree slot 3 bytes 528 {
    qd.bitmasked axes [0] sizes [64] offset 0 cell 8 {
      qd.place @x[0] offset 0
      qd.place @dx[0] offset 4
    }
  }
  qd.kernel @k {
    %zero = arith.constant 0 : i32
    %n = arith.constant 64 : i32
    %x = qd.get @x : !qd.field<64xf32>
    // expected-error @below {{threads that work together cannot be recorded in a loop over sparse cells}}
    qd.parallel (%i: i32) = (%zero) to (%n) attributes {cells = @x} {
      %a = qd.load %x[%i : i32] : !qd.field<64xf32>
      qd.barrier block
      %b = math.sin %a : f32
      qd.store %b, %x[%i : i32] : !qd.field<64xf32>
    }
  }
}

// -----

qd.param @counts slot 3 : !qd.ndarray<?xi32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %counts = qd.get @counts : !qd.ndarray<?xi32>
  %n = qd.extent %counts[0] : !qd.ndarray<?xi32>
  qd.parallel (%i: i32) = (%one) to (%n) {
    qd.barrier block
    // expected-error @below {{the launch may have to run again, and this gives another result each time}}
    %ticket = qd.atomic add %one, %counts[%zero : i32] : !qd.ndarray<?xi32>
    qd.store %ticket, %counts[%i : i32] : !qd.ndarray<?xi32>
  }
}

// -----

// Two threads of a block have each index.
module attributes {qd.tape_slot = 11 : i64} {
  qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
  qd.param @dx slot 5 : !qd.ndarray<?xf32>
  qd.kernel @k {
    %zero = arith.constant 0 : i32
    %mask = arith.constant 3 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    qd.parallel (%i: i32) = (%zero) to (%n) attributes {block_dim = 8} {
      %staged = qd.shared : !qd.local<4xf32>
      %slot = arith.andi %i, %mask : i32
      %a = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      // expected-error @below {{the gradient of this product needs the value that it replaces}}
      %old = qd.atomic mul %a, %staged[%slot : i32] : !qd.local<4xf32>
      qd.barrier block
      %b = qd.load %staged[%slot : i32] : !qd.local<4xf32>
      qd.store %b, %x[%i : i32] : !qd.ndarray<?xf32>
    }
  }
}
