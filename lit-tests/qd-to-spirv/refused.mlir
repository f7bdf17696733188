// What the pass refuses.
//
// RUN: qd-opt %s --qd-to-spirv --split-input-file --verify-diagnostics

// expected-error @below {{qd-to-spirv requires that the target takes SPIR-V}}
module attributes {qd.gpu = "sm_90"} {
}

// -----

qd.kernel @k {
  // expected-error @below {{qd-to-spirv requires that tasks are outlined into functions}}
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
  gpu.func @k() kernel {
    %x = arith.constant 0.5 : f32
    // expected-error @below {{SPIR-V has no instruction for math.erf}}
    %y = math.erf %x : f32
    gpu.return
  }
}

// -----

gpu.module @tasks {
  gpu.func @k(%at: i64) kernel {
    %words = qd.at_address %at : !qd.buffer<?xi64>
    // expected-error @below {{the device has an instruction for each atomic (qd-expand-atomics)}}
    %0 = qd.atomic mul %at, %words[%at : i64] : !qd.buffer<?xi64>
    gpu.return
  }
}
