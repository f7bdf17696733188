// RUN: qd-opt %s --qd-lower-quantised --verify-diagnostics

qd.field @v origin [] : !qd.field<2xi32>
qd.tree slot 3 bytes 8 {
  qd.packed axes [] sizes [] offset 0 cell 4 word 32 {
    qd.place @v[0] offset 0 digits <count = 4>
  }
  // expected-error @below {{a field is quantised in all components, or in none}}
  qd.place @v[1] offset 4
}
