// Every op reaches machine code, both as scalars and as vectors.
//
// RUN: qd-opt %s --qd-cpu-pipeline | mlir-translate --mlir-to-llvmir | llc -mtriple=x86_64 -mcpu=haswell \
// RUN:   | FileCheck %s --check-prefixes=CHECK,VECTOR
// RUN: sed 's/vector_bits = 256, //' %s | qd-opt --qd-cpu-pipeline | mlir-translate --mlir-to-llvmir \
// RUN:   | llc -mtriple=x86_64 -mcpu=haswell | FileCheck %s --implicit-check-not=ymm

module attributes {qd.target = #qd.cpu<vector_bits = 256, fma = true>} {
  qd.param @x slot 3 : !qd.ndarray<?xf32>
  qd.param @halves slot 5 wide : !qd.ndarray<?xf16>
  qd.param @flags slot 7 : !qd.ndarray<?xi1>
  qd.param @scale slot 9 : f32
  qd.param @enabled slot 10 : i1
  qd.field @counts origin [0] : !qd.field<64xi32>
  qd.tree slot 11 bytes 256 {
    qd.dense axes [0] sizes [64] offset 0 cell 4 {
      qd.place @counts[0] offset 0
    }
  }

  // CHECK-LABEL: {{^}}depth:
  // CHECK-DAG: call{{.*}} qd_poll_stack
  // CHECK-DAG: call{{.*}} depth
  func.func private @depth(%n: i32, %seen: !qd.local<i1>) -> i32 {
    %one = arith.constant 1 : i32
    %bits = qd.random
    %flag = arith.trunci %bits : i64 to i1
    qd.store %flag, %seen[] : !qd.local<i1>
    %more = arith.cmpi sgt, %n, %one : i32
    %result = scf.if %more -> i32 {
      %less = arith.subi %n, %one : i32
      %inner = func.call @depth(%less, %seen) : (i32, !qd.local<i1>) -> i32
      scf.yield %inner : i32
    } else {
      scf.yield %one : i32
    }
    return %result : i32
  }

  qd.kernel @k {
    %zero = arith.constant 0 : i32
    %x = qd.get @x : !qd.ndarray<?xf32>
    %halves = qd.get @halves : !qd.ndarray<?xf16>
    %flags = qd.get @flags : !qd.ndarray<?xi1>
    %counts = qd.get @counts : !qd.field<64xi32>
    %scale = qd.get @scale : f32
    %enabled = qd.get @enabled : i1
    %n = qd.extent %x[0] : !qd.ndarray<?xf32>
    %total = qd.local : !qd.local<f32>

    // CHECK-LABEL: {{^}}k.1:
    // VECTOR: vfmadd{{.*}}ymm
    qd.parallel (%i: i32) = (%zero) to (%n) {
      %v = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
      %s = math.sin %v fastmath<afn> : f32
      %e = math.exp %s fastmath<afn> : f32
      %y = arith.mulf %e, %scale : f32
      qd.store %y, %x[%i : i32] : !qd.ndarray<?xf32>
      %old = qd.atomic add %y, %total[] fast : !qd.local<f32>
    }

    // CHECK-LABEL: {{^}}k.2:
    // CHECK: vcvtps2ph
    %first = arith.constant 0 : i64
    %end = arith.extsi %n : i32 to i64
    qd.parallel (%i: i64) = (%first) to (%end) {
      %h = qd.load %halves[%i : i64] : !qd.ndarray<?xf16>
      %wanted = qd.load %flags[%i : i64] : !qd.ndarray<?xi1>
      %both = arith.andi %wanted, %enabled : i1
      scf.if %both {
        qd.continue
      }
      %bits = qd.random
      %noise = arith.uitofp %bits : i64 to f16
      %sum = arith.addf %h, %noise : f16
      qd.store %sum, %halves[%i : i64] : !qd.ndarray<?xf16>
      qd.store %enabled, %flags[%i : i64] : !qd.ndarray<?xi1>
    }

    // CHECK-LABEL: {{^}}k.3:
    // CHECK-DAG: lock cmpxchgl
    // CHECK-DAG: lock cmpxchgw
    // CHECK-DAG: call{{.*}} qd_fail
    // CHECK-DAG: call{{.*}} qd_print
    qd.parallel (%i: i32, %j: i32) = (%zero, %zero) to (%n, %n) {
      %seen = qd.volatile_load %counts[%j : i32] : !qd.field<64xi32>
      %swapped = qd.compare_swap %seen, %i, %counts[%j : i32] : !qd.field<64xi32>
      %product = qd.atomic mul %scale, %x[%j : i32] : !qd.ndarray<?xf32>
      %factor = qd.atomic mul %swapped, %counts[%j : i32] : !qd.field<64xi32>
      %half = arith.truncf %product : f32 to f16
      %largest = qd.atomic max %half, %halves[%j : i32] : !qd.ndarray<?xf16>
      %was = qd.atomic bit_or %enabled, %flags[%j : i32] : !qd.ndarray<?xi1>
      qd.assert %was, "unset at {}" (%factor : i32)
      qd.print "values" (%largest, %was, %product, %end : f16, i1, f32, i64)
      qd.print ""
    }

    // CHECK-LABEL: {{^}}k.4:
    // CHECK-DAG: call{{.*}} qd_poll
    %seen = qd.local : !qd.local<i1>
    qd.while {
      %flag = qd.load %seen[] : !qd.local<i1>
      qd.yield %flag : i1
    } do {
      qd.for %i: i32 = %zero to %n {
        %depth = func.call @depth(%i, %seen) : (i32, !qd.local<i1>) -> i32
        %done = arith.cmpi eq, %depth, %n : i32
        scf.if %done {
          qd.break depth 2
        }
      }
    }
    %result = qd.load %total[] : !qd.local<f32>
    qd.yield %result, %enabled : f32, i1
  }
}
