// Nothing but the device's code remains.
//
// RUN: qd-opt %s --qd-verify-stage=stage=rocdl --split-input-file --verify-diagnostics

// expected-error @below {{all ops are of the dialects llvm and rocdl}}
qd.kernel @k {
}

// -----

// expected-error @below {{all ops are of the dialects llvm and rocdl}}
gpu.module @tasks {
}
