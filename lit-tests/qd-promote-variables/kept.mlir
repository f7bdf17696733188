// RUN: qd-opt %s -o %t.before
// RUN: qd-opt %s --qd-promote-variables | diff %t.before -

func.func private @callee(!qd.local<i32>)

func.func @kept(%n: i32) {
  %passed = qd.local : !qd.local<i32>
  func.call @callee(%passed) : (!qd.local<i32>) -> ()

  %watched = qd.local : !qd.local<i32>
  %0 = qd.volatile_load %watched[] : !qd.local<i32>

  %table = qd.local : !qd.local<2xi32>
  qd.store %n, %table[%n : i32] : !qd.local<2xi32>

  %shared = qd.local : !qd.local<i32>
  qd.parallel (%i: i32) = (%n) to (%n) {
    %1 = qd.atomic add %i, %shared[] : !qd.local<i32>
  }
  return
}

func.func @unstructured(%c: i1, %n: i32) -> i32 {
  %x = qd.local : !qd.local<i32>
  cf.cond_br %c, ^write, ^read
^write:
  qd.store %n, %x[] : !qd.local<i32>
  cf.br ^read
^read:
  %0 = qd.load %x[] : !qd.local<i32>
  return %0 : i32
}
