// What the pass refuses.
//
// RUN: qd-opt %s --qd-outline-gpu-kernels --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @below {{qd-outline-gpu-kernels requires that kernels hold nothing but tasks}}
  qd.fence device
}

// -----

func.func @f() {
  // expected-error @below {{qd-outline-gpu-kernels requires that all memory is flat buffers}}
  %x = qd.local : !qd.local<f32>
  return
}

// -----

qd.kernel @k {
  // expected-error @below {{requires that each task has a grid (qd-map-to-grid)}}
  qd.task {
  }
}

// -----

qd.kernel @k {
  qd.task grid <size = single> {
    // expected-error @below {{requires that prints and checks write to the record (qd-record-messages)}}
    qd.print "hello"
  }
}

// -----

func.func private @run(i64, i64)

qd.kernel @k {
  // expected-error @below {{requires that no task is outlined yet}}
  qd.dispatch @run
}
