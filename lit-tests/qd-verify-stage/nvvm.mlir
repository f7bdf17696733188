// Nothing but the device's code remains.
//
// RUN: qd-opt %s --qd-verify-stage=stage=nvvm --split-input-file --verify-diagnostics

// expected-error @below {{all ops are of the dialects llvm and nvvm}}
qd.kernel @k {
}

// -----

// expected-error @below {{all ops are of the dialects llvm and nvvm}}
gpu.module @tasks {
}
