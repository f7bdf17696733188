// RUN: qd-opt %s --qd-spread-surrogates | FileCheck %s

qd.param @x slot 3 shadow @dx : !qd.ndarray<?xf32>
qd.param @dx slot 5 : !qd.ndarray<?xf32>

// The logarithm is taken at both points, and the choice moves to the store.
// CHECK-LABEL: qd.kernel @spread
// CHECK:         %[[EXACT:.*]] = qd.slot 8
// CHECK:         %[[NEARBY:.*]] = qd.slot 9
// CHECK:         %[[Y:.*]] = math.log %[[EXACT]]
// CHECK-NEXT:    %[[Z:.*]] = math.log %[[NEARBY]]
// CHECK-NEXT:    %[[CHOICE:.*]] = arith.select %{{.*}}, %[[Z]], %[[Y]]
// CHECK-NEXT:    qd.store %[[CHOICE]]
qd.kernel @spread {
  %i = qd.slot 7 : i32
  %exact = qd.slot 8 : f32
  %nearby = qd.slot 9 : f32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %nan = arith.constant 0x7FC00000 : f32
  %flag = arith.constant 0.0 : f32
  %hidden = qd.detach %nan : f32
  %never = arith.cmpf oeq, %hidden, %flag : f32
  %choice = arith.select %never, %nearby, %exact : f32
  %y = math.log %choice : f32
  qd.store %y, %x[%i : i32] : !qd.ndarray<?xf32>
}

// A fragile choice that is stored as it is becomes its exact operand.
// CHECK-LABEL: qd.kernel @fragile
// CHECK:         %[[EXACT:.*]] = qd.slot 8
// CHECK-NOT:     arith.select
// CHECK:         qd.store %[[EXACT]]
qd.kernel @fragile {
  %i = qd.slot 7 : i32
  %exact = qd.slot 8 : f32
  %nearby = qd.slot 9 : f32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %nan = arith.constant 0x7FC00000 : f32
  %flag = arith.constant 1.0 : f32
  %hidden = qd.detach %nan : f32
  %never = arith.cmpf oeq, %hidden, %flag : f32
  %choice = arith.select %never, %nearby, %exact : f32
  qd.store %choice, %x[%i : i32] : !qd.ndarray<?xf32>
}

// A choice that hides no NaN is an ordinary one.
// CHECK-LABEL: qd.kernel @ordinary
// CHECK:         %[[CHOICE:.*]] = arith.select
// CHECK-NEXT:    %[[Y:.*]] = math.log %[[CHOICE]]
// CHECK-NEXT:    qd.store %[[Y]]
qd.kernel @ordinary {
  %i = qd.slot 7 : i32
  %exact = qd.slot 8 : f32
  %nearby = qd.slot 9 : f32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %two = arith.constant 2.0 : f32
  %flag = arith.constant 0.0 : f32
  %hidden = qd.detach %two : f32
  %equal = arith.cmpf oeq, %hidden, %flag : f32
  %choice = arith.select %equal, %nearby, %exact : f32
  %y = math.log %choice : f32
  qd.store %y, %x[%i : i32] : !qd.ndarray<?xf32>
}
