// A message must fit in the record. Each `sed` command makes the list of values eight times as long, to 4096.
//
// RUN: sed -e '/qd.print/s/%%x\|i32/&,&,&,&,&,&,&,&/g' -e '/qd.print/s/%%x\|i32/&,&,&,&,&,&,&,&/g' %s \
// RUN:   | sed -e '/qd.print/s/%%x\|i32/&,&,&,&,&,&,&,&/g' -e '/qd.print/s/%%x\|i32/&,&,&,&,&,&,&,&/g' \
// RUN:   | not qd-opt --qd-check-gpu 2>&1 | FileCheck %s
// RUN: qd-opt %s --qd-check-gpu

// CHECK: error: on a GPU a message can have at most 4095 values
func.func @long(%x: i32) {
  qd.print "all" (%x : i32)
  return
}
