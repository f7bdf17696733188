//! The floating-point environment of kernels, and the helper routines that LLVM expects of a C compiler's runtime.

use std::arch::asm;

use half::f16;

/// Round to nearest and no traps. In kernels, denormals are also flushed to zero on the way in and out.
const KERNEL_MODE: u32 = if cfg!(target_arch = "aarch64") { 1 << 24 } else { 0x9fc0 };
const DEFAULT_MODE: u32 = if cfg!(target_arch = "aarch64") { 0 } else { 0x1f80 };

/// Sets the mode, and returns the old one. No Rust code that depends on denormals runs while it is changed.
#[cfg(target_arch = "x86_64")]
fn exchange(mode: u32) -> u32 {
    let mut old = 0u32;
    // SAFETY: it touches two locals, and the mode has no reserved bit set.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const mode, options(nostack)) };
    old
}

#[cfg(target_arch = "aarch64")]
fn exchange(mode: u32) -> u32 {
    let old: u64;
    // SAFETY: it touches one control register, and the mode has no reserved bit set.
    unsafe { asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) u64::from(mode), options(nostack, nomem)) };
    old as u32
}

/// Sets the thread's floating-point mode, and restores the old one when dropped.
pub struct FloatMode(u32);

impl FloatMode {
    pub fn for_kernels() -> Self {
        Self(exchange(KERNEL_MODE))
    }

    /// For calls from a kernel back into the program.
    pub fn for_callbacks() -> Self {
        Self(exchange(DEFAULT_MODE))
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        exchange(self.0);
    }
}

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
