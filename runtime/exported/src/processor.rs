//! Whether this processor can run the code.

use qd_abi::Cpu;

use crate::failure::{Failure, Result, Status};

/// It tests the features that tell the levels of x86-64 apart. Every aarch64 processor has NEON.
pub fn require(cpu: &Cpu) -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    let present = [
        ("+sse4.2", is_x86_feature_detected!("sse4.2")),
        ("+avx2", is_x86_feature_detected!("avx2")),
        ("+fma", is_x86_feature_detected!("fma")),
        ("+avx512vl", is_x86_feature_detected!("avx512vl")),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let present: [(&str, bool); 0] = [];

    let is_needed = |feature: &str| cpu.features.split(',').any(|needed| needed == feature);
    match present.into_iter().find(|&(feature, is_present)| !is_present && is_needed(feature)) {
        None => Ok(()),
        Some((feature, _)) => {
            let message = format!("the library is for {}, and this processor lacks {}", cpu.name, &feature[1..]);
            Err(Failure(Status::UnsupportedCpu, message))
        }
    }
}
