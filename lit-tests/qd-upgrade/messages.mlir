// RUN: qd-opt --qd-upgrade %s | qd-opt --qd-upgrade | FileCheck %s --match-full-lines

// Messages were JSON. Upgrading twice changes no more than upgrading once.
func.func @messages(%ok: i1, %x: f32, %i: i32) {
  // CHECK: qd.print "{{[{][{]}}x}} = {f32:.3e}, {i32}\0A"(%arg1, %arg2 : f32, i32)
  qd.print "[\22{x} = \22, [\22f32\22, \22.3e\22], \22, \22, [\22i32\22, \22\22], \22\\n\22]" (%x, %i : f32, i32)
  // CHECK-NEXT: qd.print "{U+5B}]"
  qd.print "[\22[]\22]"
  // CHECK-NEXT: qd.assert debug %arg0, "Assertion failed: x is {f32}"(%arg1 : f32)
  qd.assert debug %ok, "[\22x is \22, [\22f32\22, \22\22]]" (%x : f32)
  // CHECK-NEXT: qd.assert %arg0, "Too far: got {index=i32}"(%arg2 : i32)
  qd.assert %ok, "{\22parts\22:[\22got \22,[\22i32\22,\22\22,\22index\22],\22\22],\22title\22:\22Too far\22}" (%i : i32)

  // These are plain text.
  // CHECK-NEXT: qd.print "[1, 2]"
  qd.print "[1, 2]"
  // CHECK-NEXT: qd.print "[]\0A"
  qd.print "[]\n"
  // CHECK-NEXT: qd.assert %arg0, "7"
  qd.assert %ok, "7"
  return
}
