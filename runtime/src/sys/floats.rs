//! The floating-point environment of kernels.

use std::arch::asm;

/// Round to nearest and no traps. In kernels, denormals are also flushed to zero on the way in and out.
const KERNEL_MODE: u32 = if cfg!(target_arch = "aarch64") { 1 << 24 } else { 0x9fc0 };
const DEFAULT_MODE: u32 = if cfg!(target_arch = "aarch64") { 0 } else { 0x1f80 };

/// Sets the mode, and returns the old one. No Rust code that depends on denormals runs while it is changed.
#[cfg(target_arch = "x86_64")]
#[inline]
fn exchange(mode: u32) -> u32 {
    let mut old = 0u32;
    // SAFETY: it touches two locals, and the mode has no reserved bit set.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const mode, options(nostack)) };
    old
}

#[cfg(target_arch = "aarch64")]
#[inline]
fn exchange(mode: u32) -> u32 {
    let old: u64;
    // SAFETY: it touches one control register, and the mode has no reserved bit set.
    unsafe { asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) u64::from(mode), options(nostack, nomem)) };
    old as u32
}

/// Sets the thread's floating-point mode, and restores the old one when dropped.
pub struct FloatMode(u32);

impl FloatMode {
    #[inline]
    pub fn for_kernels() -> Self {
        Self(exchange(KERNEL_MODE))
    }

    /// For calls from a kernel back into the program.
    pub fn for_callbacks() -> Self {
        Self(exchange(DEFAULT_MODE))
    }
}

impl Drop for FloatMode {
    #[inline]
    fn drop(&mut self) {
        exchange(self.0);
    }
}
