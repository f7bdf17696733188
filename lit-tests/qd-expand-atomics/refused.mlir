// What the pass refuses.
//
// RUN: qd-opt %s --qd-expand-atomics --split-input-file --verify-diagnostics

// expected-error @below {{qd-expand-atomics requires that the target takes SPIR-V}}
module attributes {qd.gpu = "sm_90"} {
}

// -----

qd.kernel @k {
  // expected-error @below {{qd-expand-atomics requires that tasks are outlined into functions}}
  qd.task {
  }
}

// -----

gpu.module @tasks {
  gpu.func @k() kernel {
    // expected-error @below {{slots and scratch memory come from parameters (qd-outline-gpu-kernels)}}
    %x = qd.slot 3 : f32
    gpu.return
  }
}

// -----

module attributes {qd.gpu = "metal"} {
  func.func @wide(%at: i64) {
    %words = qd.at_address %at : !qd.buffer<?xi64>
    // expected-error @below {{this device has no atomics of 64 bits}}
    %0 = qd.atomic add %at, %words[%at : i64] : !qd.buffer<?xi64>
    return
  }
}

// -----

func.func @unknown_address(%bytes: !qd.buffer<?xi8>, %i: i32, %x: i8) {
  // expected-error @below {{this atomic becomes a loop, so its buffer must come straight from qd.at_address}}
  %0 = qd.atomic add %x, %bytes[%i : i32] : !qd.buffer<?xi8>
  return
}

// -----

gpu.module @tasks {
  // expected-error @below {{with a word for each element that has atomics, this loop needs over 32768 bytes of shared memory}}
  gpu.func @k(%i: i32, %x: i8) {
    %bytes = qd.shared : !qd.buffer<10000xi8>
    %0 = qd.atomic add %x, %bytes[%i : i32] : !qd.buffer<10000xi8>
    gpu.return
  }
}
