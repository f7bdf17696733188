// What the pass refuses.
//
// RUN: qd-opt %s --qd-map-to-grid --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @below {{qd-map-to-grid requires that kernels hold nothing but tasks}}
  qd.fence device
}

// -----

func.func @f() {
  // expected-error @below {{qd-map-to-grid requires that all memory is flat buffers}}
  %x = qd.local : !qd.local<f32>
  return
}

// -----

qd.kernel @k {
  // expected-error @below {{requires that no task has a grid yet}}
  qd.task grid <size = single> {
  }
}

// -----

func.func private @f()

qd.kernel @k {
  qd.task {
    // expected-error @below {{requires that no function is called (qd-check-gpu)}}
    func.call @f() : () -> ()
  }
}
