// A view is not a value that can be passed on.
//
// RUN: qd-opt %s --qd-lower-views --verify-diagnostics

func.func private @use(!qd.view<?xf32>)
func.func @passed(%x: !qd.ndarray<?xf32>, %n: i32) {
  // expected-error @+1 {{a view can only be loaded from and stored to}}
  %view = qd.view %x from %n size %n : !qd.ndarray<?xf32>
  call @use(%view) : (!qd.view<?xf32>) -> ()
  return
}
