// The polynomials of qd-expand-math stay within a relative error of 2⁻²² of libm's f64 functions.
//
// RUN: %execute %s | FileCheck %s

// Raises `worst` to the relative error of `got`, in units of 2⁻²³.
func.func private @compare(%got: f32, %want: f64, %worst: !qd.local<i32>) {
  %unit = arith.constant 8388608.0 : f64
  %wide = arith.extf %got : f32 to f64
  %0 = arith.subf %wide, %want : f64
  %1 = arith.divf %0, %want : f64
  %2 = math.absf %1 : f64
  %3 = arith.mulf %2, %unit : f64
  %4 = math.ceil %3 : f64
  %units = arith.fptoui %4 : f64 to i32
  %5 = qd.atomic umax %units, %worst[] : !qd.local<i32>
  return
}

// CHECK: worst {{[1-2] [1-2] [1-2] [1-2]$}}
qd.kernel @k {
  %first = arith.constant -20000 : i32
  %end = arith.constant 20000 : i32
  %step = arith.constant 0.00431 : f32
  %nudge = arith.constant 0.001 : f32
  %exp = qd.local : !qd.local<i32>
  %log = qd.local : !qd.local<i32>
  %sin = qd.local : !qd.local<i32>
  %cos = qd.local : !qd.local<i32>
  // expected-remark @below {{vectorised with}}
  qd.parallel (%i: i32) = (%first) to (%end) {
    %number = arith.sitofp %i : i32 to f32
    %x = math.fma %number, %step, %nudge : f32
    // The fourth powers reach the angles at which libm takes over.
    %square = arith.mulf %x, %x : f32
    %y = arith.mulf %square, %square : f32
    %x64 = arith.extf %x : f32 to f64
    %y64 = arith.extf %y : f32 to f64
    %exp32 = math.exp %x fastmath<afn> : f32
    %exp64 = math.exp %x64 : f64
    func.call @compare(%exp32, %exp64, %exp) : (f32, f64, !qd.local<i32>) -> ()
    %log32 = math.log %y fastmath<afn> : f32
    %log64 = math.log %y64 : f64
    func.call @compare(%log32, %log64, %log) : (f32, f64, !qd.local<i32>) -> ()
    %sin32 = math.sin %y fastmath<afn> : f32
    %sin64 = math.sin %y64 : f64
    func.call @compare(%sin32, %sin64, %sin) : (f32, f64, !qd.local<i32>) -> ()
    %cos32 = math.cos %y fastmath<afn> : f32
    %cos64 = math.cos %y64 : f64
    func.call @compare(%cos32, %cos64, %cos) : (f32, f64, !qd.local<i32>) -> ()
  }
  %e = qd.load %exp[] : !qd.local<i32>
  %l = qd.load %log[] : !qd.local<i32>
  %s = qd.load %sin[] : !qd.local<i32>
  %c = qd.load %cos[] : !qd.local<i32>
  qd.print "worst" (%e, %l, %s, %c : i32, i32, i32, i32)
}
