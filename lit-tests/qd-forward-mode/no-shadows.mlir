// RUN: qd-opt %s > %t
// RUN: qd-opt %s --qd-forward-mode | diff %t -

// If no array takes part, the kernel stays as it is, even with an op that has no rule.
qd.param @x slot 3 : !qd.ndarray<?xf32>
qd.kernel @k {
  %zero = arith.constant 0 : i32
  %x = qd.get @x : !qd.ndarray<?xf32>
  %a = qd.load %x[%zero : i32] : !qd.ndarray<?xf32>
  %b = math.erf %a : f32
  qd.store %b, %x[%zero : i32] : !qd.ndarray<?xf32>
}
