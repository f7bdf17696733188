// An iteration could tell if any of these updates were delayed.
//
// RUN: qd-opt %s -o %t.before
// RUN: qd-opt %s --qd-privatise-reductions | diff %t.before -

func.func @not_reductions(%n: i32, %x: !qd.field<i32>, %bins: !qd.field<8xi32>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %ticket = qd.atomic add %i, %x[] : !qd.field<i32>
    qd.print "used" (%ticket : i32)
  }
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic exchange %i, %x[] : !qd.field<i32>
    %1 = qd.atomic add %n, %bins[%i : i32] : !qd.field<8xi32>
  }
  return
}

func.func @same_memory(%n: i32, %x: !qd.field<i32>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.load %x[] : !qd.field<i32>
    %1 = qd.atomic add %i, %x[] : !qd.field<i32>
  }
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic add %i, %x[] : !qd.field<i32>
    %1 = qd.atomic mul %i, %x[] : !qd.field<i32>
  }
  return
}

func.func @overlap_later_in_the_iteration(%n: i32, %sum: !qd.ndarray<i32>, %other: !qd.ndarray<?xi32>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic add %i, %sum[] : !qd.ndarray<i32>
    %1 = qd.load %other[%i : i32] : !qd.ndarray<?xi32>
  }
  qd.parallel (%i: i32) = (%n) to (%n) {
    scf.for %j = %n to %n step %n : i32 {
      %0 = qd.load %other[%j : i32] : !qd.ndarray<?xi32>
      %1 = qd.atomic add %0, %sum[] : !qd.ndarray<i32>
    }
  }
  return
}

func.func @overlap_with_another_update(%n: i32, %x: !qd.ndarray<i32>, %y: !qd.ndarray<i32>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic add %i, %x[] : !qd.ndarray<i32>
    %1 = qd.atomic mul %i, %y[] : !qd.ndarray<i32>
    %2 = qd.atomic add %i, %x[] : !qd.ndarray<i32>
  }
  return
}

func.func private @unknown()

func.func @call(%n: i32, %x: !qd.field<i32>) {
  qd.parallel (%i: i32) = (%n) to (%n) {
    %0 = qd.atomic add %i, %x[] : !qd.field<i32>
    func.call @unknown() : () -> ()
  }
  return
}
