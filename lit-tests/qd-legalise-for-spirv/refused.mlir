// What the pass refuses.
//
// RUN: qd-opt %s --qd-legalise-for-spirv --split-input-file --verify-diagnostics

// expected-error @below {{qd-legalise-for-spirv requires that the target takes SPIR-V}}
module attributes {qd.gpu = "gfx90a"} {
}

// -----

func.func @f() {
  // expected-error @below {{qd-legalise-for-spirv requires that all memory is flat buffers}}
  %x = qd.local : !qd.local<f32>
  return
}
