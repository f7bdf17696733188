// What the pass refuses.
//
// RUN: qd-opt %s --qd-memory-to-rocdl --split-input-file --verify-diagnostics

// expected-error @below {{qd-memory-to-rocdl requires that the target takes AMDGCN}}
module attributes {qd.gpu = "metal"} {
}

// -----

func.func @f() {
  // expected-error @below {{qd-memory-to-rocdl requires that all memory is flat buffers}}
  %x = qd.local : !qd.local<f32>
  return
}

// -----

qd.kernel @k {
  // expected-error @below {{qd-memory-to-rocdl requires that tasks are outlined into functions}}
  qd.task {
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
  gpu.func @k(%flag: i1) kernel {
    // expected-error @below {{requires that loops and conditionals are branches (convert-scf-to-cf)}}
    scf.if %flag {
    }
    gpu.return
  }
}

// -----

gpu.module @tasks {
  gpu.func @k(%flag: i1) kernel {
    // expected-error @below {{qd.ballot must be lowered earlier}}
    %lanes = qd.ballot %flag
    gpu.return
  }
}
