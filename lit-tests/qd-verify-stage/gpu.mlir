// Tasks are functions of the gpu dialect, which take all that they need as parameters.
//
// RUN: qd-opt %s --qd-verify-stage=stage=gpu --split-input-file --verify-diagnostics

qd.kernel @k {
  // expected-error @below {{the stage 'gpu' requires that tasks are outlined into functions}}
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
    // expected-error @below {{requires that each shared array has an offset (qd-outline-gpu-kernels)}}
    %table = qd.shared : !qd.buffer<8xf32>
    gpu.return
  }
}

// -----

gpu.module @tasks {
  gpu.func @k() kernel {
    // expected-error @below {{prints and checks write to the record}}
    qd.print "hello"
    gpu.return
  }
}

// -----

gpu.module @tasks {
  gpu.func @k() kernel {
    // expected-error @below {{slots and scratch memory come from parameters}}
    %place = qd.scratch 0 : !qd.buffer<1xi32>
    gpu.return
  }
}
