// Every `qd.*` attribute is declared, with the op that may carry it and the kind of its value.
//
// RUN: qd-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{has the unknown attribute "qd.chek_bounds"}}
module attributes {qd.chek_bounds} {}

// -----

// expected-error @+1 {{has a value of the wrong kind for "qd.vector_bits"}}
module attributes {qd.vector_bits = "wide"} {}

// -----

// expected-error @+1 {{has a value of the wrong kind for "qd.target"}}
module attributes {qd.target = "sm_90"} {}

// -----

// expected-error @+1 {{cannot have the attribute "qd.counted"}}
module attributes {qd.counted} {}

// -----

// expected-error @+1 {{has the unknown attribute "qd.anything"}}
qd.kernel @k attributes {qd.anything = 1} {
}

// -----

// expected-error @+1 {{vector_bits must be 128, 256 or 512, or 0 for none}}
module attributes {qd.target = #qd.cpu<vector_bits = 100>} {}

// -----

// expected-error @+1 {{vector_math must be one letter, and needs vector_bits}}
module attributes {qd.target = #qd.cpu<vector_math = "d">} {}

// -----

// expected-error @+1 {{workers cannot be negative}}
module attributes {qd.target = #qd.cpu<workers = -1>} {}

// -----

// expected-error @+1 {{a subgroup must have a power of two of lanes, at most 64}}
module attributes {qd.target = #qd.cpu<subgroup = 48>} {}

// -----

// expected-error @+1 {{PTX and AMDGCN need a chip, and only SPIR-V has features}}
module attributes {qd.target = #qd.gpu<isa = ptx>} {}

// -----

// expected-error @+1 {{a limit of a GPU must be positive, and fit in 32 bits}}
module attributes {qd.target = #qd.gpu<isa = spirv, max_blocks = 0>} {}

// -----

// expected-error @+1 {{a block needs a thread, and its shared memory cannot be negative}}
module attributes {test.blocks = #qd.blocks<threads = 0, subgroup = 8>} {}

// -----

// expected-error @+1 {{expected a list of #qd.frame}}
module attributes {test.site = #qd.site<frames = [1]>} {}

// -----

// expected-error @+1 {{a copy holds whole scalars of 32 or 64 bits}}
module attributes {test.copy = #qd.copy<bytes = 6>} {}
