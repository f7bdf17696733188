// Nothing but the device's code remains.
//
// RUN: qd-opt %s --qd-verify-stage=stage=spirv --split-input-file --verify-diagnostics

// expected-error @below {{all ops are of the dialect spirv}}
qd.kernel @k {
}

// -----

// expected-error @below {{all ops are of the dialect spirv}}
gpu.module @tasks {
}
