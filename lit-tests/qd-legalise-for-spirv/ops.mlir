// RUN: qd-opt %s --qd-legalise-for-spirv | FileCheck %s
// RUN: qd-opt %s --qd-legalise-for-spirv=max-unrolled-clear=1 | FileCheck %s --check-prefix=LOOPS

// CHECK-LABEL: @rough
// CHECK-NEXT:    math.sin
// CHECK-NEXT:    return
func.func @rough(%x: f32) -> f32 {
  %0 = math.sin %x fastmath<reassoc,nsz,arcp,contract,afn> : f32
  return %0 : f32
}

// CHECK-LABEL: @to_half
// CHECK:         %[[SUM:.*]] = arith.addf %{{.*}}, %[[SHIFTER:.*]] : f32
// CHECK-NEXT:    arith.subf %[[SUM]], %[[SHIFTER]]
// CHECK:         %[[NEAREST:.*]] = arith.bitcast %{{.*}} : i32 to f32
// CHECK-NEXT:    arith.truncf %[[NEAREST]] : f32 to f16
// CHECK-NEXT:    arith.truncf %arg1 : f64 to f32
func.func @to_half(%x: f32, %y: f64) -> (f16, f32) {
  %0 = arith.truncf %x : f32 to f16
  %1 = arith.truncf %y : f64 to f32
  return %0, %1 : f16, f32
}

// CHECK-LABEL: @precise
// CHECK-NOT:     {{math.(sin|exp|log|powf)|fastmath}}
// CHECK:         return
func.func @precise(%x: f32, %y: f64) -> (f32, f64) {
  %0 = math.sin %x : f32
  %1 = math.powf %y, %y fastmath<reassoc,nsz,arcp,contract,afn> : f64
  return %0, %1 : f32, f64
}

// CHECK-LABEL: @integers
// CHECK-COUNT-2: math.ctlz {{.*}} : i32
// CHECK:         arith.addi {{.*}} : i32
// CHECK:         arith.cmpi ne
func.func @integers(%x: i64, %flag: i1) -> (i64, i1) {
  %0 = math.ctlz %x : i64
  %1 = arith.addi %flag, %flag : i1
  return %0, %1 : i64, i1
}

// CHECK-LABEL: @tables
// CHECK-COUNT-2: qd.store
// CHECK-NEXT:    qd.local
// CHECK:         scf.for
// CHECK-NEXT:      qd.store
//
// LOOPS-LABEL:   @tables
// LOOPS-COUNT-2:   scf.for
func.func @tables() {
  %short = qd.local : !qd.buffer<2xf32>
  %long = qd.local : !qd.buffer<99xf32>
  return
}

// The device's estimate, and a second division for its correction.
// CHECK-LABEL: func.func @exact_quotient
// CHECK-COUNT-2: arith.divf
// CHECK-NOT:     arith.divf
// CHECK:         return
func.func @exact_quotient(%x: f32, %y: f32) -> f32 {
  %quotient = arith.divf %x, %y : f32
  return %quotient : f32
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NEXT:    arith.addi
// CHECK-NEXT:    arith.addui_extended
// CHECK-NEXT:    arith.divf
// CHECK-NEXT:    return
func.func @left_alone(%position: index, %flag: i1, %lanes: vector<4xf32>) {
  %0 = arith.addi %position, %position : index
  %1:2 = arith.addui_extended %flag, %flag : i1, i1
  %2 = arith.divf %lanes, %lanes : vector<4xf32>
  return
}
