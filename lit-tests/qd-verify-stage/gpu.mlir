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

// -----

// expected-error @below {{the right number of operands from earlier slots}}
qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = add, operands = [3, 4]>]} {
}

// -----

// expected-error @below {{the right number of operands from earlier slots}}
qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = add, operands = [3]>]} {
}

// -----

// expected-error @below {{the right number of operands from earlier slots}}
qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = signed, bits = 0, operands = [3]>]} {
}

// -----

gpu.module @tasks {
  gpu.func @k_0() kernel {
    gpu.return
  }
}

qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = constant>]} {
  // expected-error @below {{each launch has blocks that the device allows, and names only slots that exist}}
  qd.launch "k_0" in @tasks grid <size = single, block_dim = 0> slots []
}

// -----

gpu.module @tasks {
  gpu.func @k_0() kernel {
    gpu.return
  }
}

qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = constant>]} {
  // expected-error @below {{each launch has blocks that the device allows, and names only slots that exist}}
  qd.launch "k_0" in @tasks grid <size = single> slots [5]
}

// -----

gpu.module @tasks {
  gpu.func @k_0() kernel {
    gpu.return
  }
}

qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = constant>]} {
  // expected-error @below {{each launch has blocks that the device allows, and names only slots that exist}}
  qd.launch "k_0" in @tasks grid <size = each, count_slot = 5> slots [3]
}

// -----

gpu.module @tasks {
  gpu.func @k_0() kernel {
    gpu.return
  }
}

qd.kernel @k attributes {first_computed_slot = 4, host_steps = [#qd.host_step<operation = constant>]} {
  qd.launch "k_0" in @tasks grid <size = each, count_slot = 4> slots [3, 4]
}
