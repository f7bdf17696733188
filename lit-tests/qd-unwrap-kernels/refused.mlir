// What the pass refuses.
//
// RUN: qd-opt %s --qd-unwrap-kernels --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @below {{qd-unwrap-kernels requires that kernels hold nothing but tasks}}
  qd.fence device
}

// -----

qd.kernel @k {
  // expected-error @below {{qd-unwrap-kernels requires that tasks are outlined into functions}}
  qd.task {
  }
}

// -----

gpu.module @tasks {
  // expected-error @below {{functions are of the LLVM dialect (convert-gpu-to-nvvm or convert-gpu-to-rocdl)}}
  gpu.func @k() kernel {
    gpu.return
  }
}
