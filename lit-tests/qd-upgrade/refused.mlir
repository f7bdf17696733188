// A target that cannot be understood is an error.
//
// RUN: qd-opt %s --qd-upgrade --split-input-file --verify-diagnostics

// expected-error @+1 {{qd.gpu names no known device: "toaster" is not vulkan, metal, or a chip such as sm_90 or gfx1100}}
module attributes {qd.gpu = "toaster"} {}

// -----

// expected-error @+1 {{qd.gpu names no known device}}
module attributes {qd.gpu = "{"} {}
