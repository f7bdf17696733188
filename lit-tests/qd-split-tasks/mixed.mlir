// A kernel is split as a whole.
//
// RUN: qd-opt %s --qd-split-tasks --verify-diagnostics

qd.kernel @k {
  qd.print "outside"
  // expected-error @+1 {{a kernel cannot mix tasks with other statements}}
  qd.task {
  }
}
