// RUN: qd-opt %s --split-input-file --verify-diagnostics --qd-check-gpu

func.func private @again() {
  // expected-error @below {{a recursive function cannot run on a GPU}}
  func.call @again() : () -> ()
  return
}

// -----

qd.kernel @wide {
  %n = arith.constant 7 : i32
  // expected-error @below {{block_dim is 2048, and this device allows at most 1024}}
  qd.parallel (%i: i32) = (%n) to (%n) attributes {block_dim = 2048} {
  }
}

// -----

module attributes {qd.gpu = "metal"} {
  qd.kernel @double {
    // expected-error @below {{this device has no 64-bit floats}}
    %x = qd.slot 3 : f64
  }
}

// -----

module attributes {qd.gpu = "vulkan"} {
  qd.kernel @allowed {
    %x = qd.slot 3 : f64
  }
}

// -----

module attributes {qd.target = #qd.gpu<isa = spirv>} {
  qd.kernel @byte {
    // expected-error @below {{this device has no 8-bit integers}}
    %x = qd.slot 3 : i8
  }
}

// -----

func.func private @leaf() {
  return
}

qd.kernel @not_inlined {
  // expected-error @below {{requires that only recursive functions are called}}
  func.call @leaf() : () -> ()
}
