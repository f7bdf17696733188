// RUN: qd-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{the element type must be an integer or a float}}
func.func private @f(!qd.ndarray<?xvector<2xf32>>)

// -----

// expected-error @below {{the element type must be an integer or a float}}
func.func private @f(!qd.buffer<?xui8>)

// -----

// expected-error @below {{run-time extents must come before the components}}
func.func private @f(!qd.ndarray<3x?xf32>)

// -----

// expected-error @below {{the shape must be static}}
func.func private @f(!qd.field<?xf32>)

// -----

// expected-error @below {{the shape must be static}}
func.func private @f(!qd.local<2x?xf32>)

// -----

// expected-error @below {{a buffer has one dimension}}
func.func private @f(!qd.buffer<2x2xf32>)
