// Our passes come first, by stage, and former names are hidden.
//
// RUN: qd-opt --help | FileCheck %s --implicit-check-not=qd-name-threads --implicit-check-not=qd-reattach
// CHECK:      PIPELINES
// CHECK-NEXT:   --qd-cpu-pipeline The stages simplified, tasks, layouts, vectorised, llvm
// CHECK:      STAGES
// CHECK-NEXT:   --qd-stage-simplified Inline functions
// CHECK-NEXT:     --qd-lower-checks
// CHECK:        --qd-stage-vectorised
// CHECK:          --qd-vectorise Vectorise across
// CHECK-NEXT:       min-gain=1.5
// CHECK:      OTHER PASSES
// CHECK:        --qd-reverse-mode

// RUN: qd-opt --help-hidden | FileCheck %s --check-prefix=ALL
// ALL: --canonicalize
