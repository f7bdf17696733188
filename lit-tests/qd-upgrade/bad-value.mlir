// RUN: not qd-opt %s --qd-upgrade 2>&1 | FileCheck %s
// CHECK: error: #qd.cpu<subgroup = 48> is not valid

module attributes {qd.subgroup = 48} {}
