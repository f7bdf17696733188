// Only buffers remain.
//
// RUN: qd-opt %s --qd-verify-stage=stage=layouts --split-input-file --verify-diagnostics

qd.kernel @k {
  qd.task {
    // expected-error @+1 {{all memory is flat buffers (qd-lower-layouts)}}
    %x = qd.local : !qd.local<f32>
  }
}

// -----

qd.kernel @k {
  qd.task {
    %x = qd.local : !qd.buffer<1xf32>
  }
}
