// RUN: qd-opt %s --qd-lower-sparse --canonicalize --cse | FileCheck %s

// The mask is words 64 and 65, after the cells, and the snapshot is words 66 and 67.
qd.field @x origin [0] : !qd.field<64xi32>
qd.tree slot 3 bytes 272 {
  qd.bitmasked axes [0] sizes [64] offset 0 cell 4 {
    qd.place @x[0] offset 0
  }
}

qd.kernel @k {
  // An inactive cell holds zero, so a read ignores the mask.
  // CHECK-LABEL: qd.task
  // CHECK-NEXT:    %[[I:.*]] = qd.slot 4
  // CHECK-NEXT:    %[[WORDS:.*]] = qd.slot 3
  // CHECK-NEXT:    %[[VALUE:.*]] = qd.load %[[WORDS]][%[[I]] : i32]
  // CHECK-NEXT:    qd.print "x"(%[[VALUE]]
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    %value = qd.load %x[%i : i32] : !qd.field<64xi32>
    qd.print "x"(%value : i32)
  }

  // An activation takes an atomic only if the bit is clear.
  // CHECK-LABEL: qd.task
  // CHECK:         %[[BIT:.*]] = arith.shli %c1_i32
  // CHECK:         %[[WORD:.*]] = arith.addi %{{.*}}, %c64_i32
  // CHECK:         qd.volatile_load %{{.*}}[%[[WORD]] : i32]
  // CHECK:         scf.if
  // CHECK-NEXT:      qd.atomic bit_or %[[BIT]], %{{.*}}[%[[WORD]] : i32]
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    qd.activate %x[%i : i32] : !qd.field<64xi32>
  }

  // The iteration that clears the bit clears the cell.
  // CHECK-LABEL: qd.task
  // CHECK:         %[[OLD:.*]] = qd.atomic bit_and
  // CHECK:         arith.andi %[[OLD]]
  // CHECK:         scf.if
  // CHECK:           qd.store %c0_i32
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    qd.deactivate %x[%i : i32] : !qd.field<64xi32>
  }

  // CHECK-LABEL: qd.task
  // CHECK:         %[[BYTES:.*]] = arith.muli %{{.*}}, %c4_i32
  // CHECK:         %[[BASE:.*]] = qd.slot 3 : i64
  // CHECK:         %[[WIDE:.*]] = arith.extsi %[[BYTES]]
  // CHECK:         %[[ADDRESS:.*]] = arith.addi %[[BASE]], %[[WIDE]]
  // CHECK:         %[[ACTIVE:.*]] = arith.cmpi ne
  // CHECK:         arith.select %[[ACTIVE]], %[[ADDRESS]], %c0_i64
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    %address = qd.address %x[%i : i32] : !qd.field<64xi32>
    qd.print "at"(%address : i64)
  }

  // CHECK-LABEL: qd.task
  // CHECK:         arith.addi %{{.*}}, %c64_i32
  // CHECK:         %[[NOW:.*]] = arith.cmpi ne
  // CHECK:         arith.addi %{{.*}}, %c66_i32
  // CHECK:         %[[THEN:.*]] = arith.cmpi ne
  // CHECK:         arith.andi %[[NOW]], %[[THEN]]
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    %both = qd.is_active %x[%i : i32] {was_active} : !qd.field<64xi32>
    qd.print "both"(%both : i1)
  }

  // A test proves nothing in a task that deactivates, so the write still activates.
  // CHECK-LABEL: qd.task
  // CHECK:         qd.volatile_load
  // CHECK:         qd.atomic bit_and
  // CHECK:         qd.atomic bit_or
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    %active = qd.is_active %x[%i : i32] : !qd.field<64xi32>
    scf.if %active {
      qd.deactivate %x[%i : i32] : !qd.field<64xi32>
      qd.store %i, %x[%i : i32] : !qd.field<64xi32>
    }
  }

  // Nor does it in the other branch.
  // CHECK-LABEL: qd.task
  // CHECK:         else
  // CHECK:           qd.atomic bit_or
  qd.task {
    %i = qd.slot 4 : i32
    %x = qd.get @x : !qd.field<64xi32>
    %active = qd.is_active %x[%i : i32] : !qd.field<64xi32>
    scf.if %active {
      qd.print "active"
    } else {
      qd.store %i, %x[%i : i32] : !qd.field<64xi32>
    }
  }
}
