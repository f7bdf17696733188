// What the pass refuses.
//
// RUN: qd-opt %s --qd-waves-to-rocdl --split-input-file --verify-diagnostics

// expected-error @below {{qd-waves-to-rocdl requires that the target takes AMDGCN}}
module attributes {qd.gpu = "sm_90"} {
}

// -----

qd.kernel @k {
  // expected-error @below {{qd-waves-to-rocdl requires that tasks are outlined into functions}}
  qd.task {
  }
}

// -----

gpu.module @tasks {
  gpu.func @k() kernel {
    // expected-error @below {{thread indices and barriers of blocks are ops of the gpu dialect (qd-map-to-grid)}}
    qd.barrier block
    gpu.return
  }
}
