// RUN: qd-opt %s --qd-reverse-mode | FileCheck %s

qd.field @x origin [0] shadow @dx : !qd.field<64xf32>
qd.field @dx origin [0] : !qd.field<64xf32>
qd.param @y slot 4 shadow @dy : !qd.ndarray<?xf32>
qd.param @dy slot 6 : !qd.ndarray<?xf32>
qd.tree slot 3 bytes 528 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 8 {
    qd.place @x[0] offset 0
    qd.place @dx[0] offset 4
  }
}

// An inactive cell is a constant, so its adjoint is not written, which would activate it.
// CHECK:      %[[X:.*]] = qd.get @x
// CHECK:      %[[SEED:.*]] = qd.atomic exchange
// CHECK:      %[[DX:.*]] = qd.get @dx
// CHECK:      %[[ACTIVE:.*]] = qd.is_active %[[X]]
// CHECK:      scf.if %[[ACTIVE]]
// CHECK-NEXT:   qd.atomic add %[[SEED]], %[[DX]]
qd.kernel @k {
  %i = qd.slot 8 : i32
  %x = qd.get @x : !qd.field<64xf32>
  %y = qd.get @y : !qd.ndarray<?xf32>
  %a = qd.load %x[%i : i32] : !qd.field<64xf32>
  qd.store %a, %y[%i : i32] : !qd.ndarray<?xf32>
}
