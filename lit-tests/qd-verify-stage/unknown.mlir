// RUN: not qd-opt %s --qd-verify-stage=stage=cooked 2>&1 | FileCheck %s
// CHECK: error: there is no stage 'cooked'; the stages are frontend, simplified, tasks, layouts

module {}
