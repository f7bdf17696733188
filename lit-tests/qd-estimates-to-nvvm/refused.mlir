// What the pass refuses.
//
// RUN: qd-opt %s --qd-estimates-to-nvvm --split-input-file --verify-diagnostics

// expected-error @below {{qd-estimates-to-nvvm requires that the target takes PTX}}
module attributes {qd.gpu = "gfx90a"} {
}
