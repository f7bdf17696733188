//! Compiles a trivial kernel while a program sets up its data.
//!
//! The first compilation in a process takes about 7 ms longer than later ones, as it maps the compiler's code and fills
//! its tables. That is a third of the wait for a small kernel.

use std::sync::Once;

use super::driver::{compile_in_tiers, parse};
use super::verify_stage::FRONTEND;
use crate::cpu::codegen::Tiers;
use crate::support::Options;
use crate::support::worker::Job;

const KERNEL: &str = "
    qd.param @x slot 3 : !qd.ndarray<?xf32>
    qd.kernel @square {
      %zero = arith.constant 0 : i32
      %x = qd.get @x : !qd.ndarray<?xf32>
      %n = qd.extent %x[0] : !qd.ndarray<?xf32>
      qd.parallel (%i: i32) = (%zero) to (%n) {
        %old = qd.load %x[%i : i32] : !qd.ndarray<?xf32>
        %new = arith.mulf %old, %old : f32
        qd.store %new, %x[%i : i32] : !qd.ndarray<?xf32>
      }
    }";

fn compile(options: &Options) -> anyhow::Result<()> {
    compile_in_tiers(parse(KERNEL)?, FRONTEND, options, Tiers::Always, None, &mut |_, _| {}).map(drop)
}

/// Does nothing after the first call, or without a core to spare.
pub fn warm_up(options: &Options) {
    static STARTED: Once = Once::new();
    if options.threads > 1 && options.gpu.is_none() {
        let options = options.clone();
        STARTED.call_once(|| Job::start(move || compile(&options)).map_or((), Job::detach));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_compiles() {
        let cpu = crate::host(2, 32);
        compile(&Options { cpu, gpu: None, optimise: true, vectorise: true, threads: 2, verify: true }).unwrap();
    }
}
