//! The routines that LLVM expects of a C compiler's runtime.

use half::f16;

/// A half travels in the low bits of a vector register, as the bits of an `f32` do.
fn in_register(value: f16) -> f32 {
    f32::from_bits(value.to_bits().into())
}

extern "C" fn double_to_half(value: f64) -> f32 {
    in_register(f16::from_f64(value))
}

extern "C" fn float_to_half(value: f32) -> f32 {
    in_register(f16::from_f32(value))
}

extern "C" fn half_to_float(register: f32) -> f32 {
    f16::from_bits(register.to_bits() as u16).to_f32()
}

extern "C" fn half_to_double(register: f32) -> f64 {
    half_to_float(register).into()
}

extern "C" fn float_power(base: f32, exponent: i32) -> f32 {
    base.powi(exponent)
}

extern "C" fn double_power(base: f64, exponent: i32) -> f64 {
    base.powi(exponent)
}

/// Python's process does not export these.
pub fn routines() -> [(&'static str, *const ()); 6] {
    [
        ("__truncdfhf2", double_to_half as _),
        ("__truncsfhf2", float_to_half as _),
        ("__extendhfsf2", half_to_float as _),
        ("__extendhfdf2", half_to_double as _),
        ("__powisf2", float_power as _),
        ("__powidf2", double_power as _),
    ]
}
