// RUN: sed s/SETTINGS/qd.debug,qd.check_bounds/ %s | qd-opt --qd-lower-checks | FileCheck %s --check-prefix=ON
// RUN: sed s/SETTINGS// %s | qd-opt --qd-cpu-pipeline | FileCheck %s --check-prefix=OFF

// With the checks off, nothing of them reaches LLVM: no report, no text, and not the assertion's comparison.
// OFF-NOT: qd_fail
// OFF-NOT: llvm.mlir.global
// OFF-NOT: llvm.fcmp
// OFF:     llvm.store
// OFF-NOT: qd_fail
// OFF-NOT: llvm.mlir.global
// OFF-NOT: llvm.fcmp
module attributes {SETTINGS} {
  qd.param @data slot 3 : !qd.ndarray<?x2xf32>
  qd.param @k slot 5 : i32
  qd.field @halo origin [-1] : !qd.field<10xf32>
  qd.tree slot 6 bytes 40 {
    qd.dense axes [0] sizes [10] offset 0 cell 4 {
      qd.place @halo[0] offset 0
    }
  }
  qd.kernel @checked {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %k = qd.get @k : i32
    %data = qd.get @data : !qd.ndarray<?x2xf32>
    %halo = qd.get @halo : !qd.field<10xf32>
    // ON: qd.parallel (%[[I:.*]]: i32)
    qd.parallel (%i: i32) = (%zero) to (%k) {
      // Two components of one element share a check.
      // ON:      qd.assert {{.*}} for data, {{.*}}(%[[I]],
      // ON-NEXT: qd.load
      // ON-NEXT: qd.load
      %x = qd.load %data[%i, %zero : i32, i32] : !qd.ndarray<?x2xf32>
      %y = qd.load %data[%i, %one : i32, i32] : !qd.ndarray<?x2xf32>
      // ON: qd.assert debug {{.*}} "sorted"
      %sorted = arith.cmpf olt, %x, %y : f32
      qd.assert debug %sorted, "sorted"
      // A field's range starts at its origin.
      // ON:      qd.assert {{.*}} for halo, {{.*}}(%[[I]], %c-1_i32, %c9_i32
      // ON-NEXT: qd.store
      qd.store %x, %halo[%i : i32] : !qd.field<10xf32>
      // A view is checked against its own size, and a run-time component against the element's.
      // ON:      qd.assert {{.*}}BufferView Out Of Range
      // ON:      qd.assert {{.*}} for a vector or matrix,
      // ON-NEXT: qd.store
      %view = qd.view %data from %one size %k : !qd.ndarray<?x2xf32>
      qd.store %y, %view[%i, %k : i32, i32] : !qd.view<?x2xf32>
    }
  }
}
