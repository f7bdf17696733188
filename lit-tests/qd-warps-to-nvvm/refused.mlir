// What the pass refuses.
//
// RUN: qd-opt %s --qd-warps-to-nvvm --split-input-file --verify-diagnostics

// expected-error @below {{qd-warps-to-nvvm requires that the target takes PTX}}
module attributes {qd.gpu = "vulkan"} {
}

// -----

qd.kernel @k {
  // expected-error @below {{qd-warps-to-nvvm requires that tasks are outlined into functions}}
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

// -----

gpu.module @tasks {
  gpu.func @k() kernel {
    // expected-error @below {{a subgroup op cannot be inside scf.execute_region}}
    scf.execute_region {
      qd.barrier subgroup
      scf.yield
    }
    gpu.return
  }
}
