//! One library that stands in for both `libcuda` and `libamdhip64`, so that the tests run the real runtimes without a GPU.
//!
//! It is as strict as the vendors' documents allow. Queued work runs only when something waits for it, and the newest first
//! where streams or branches of a graph leave a choice. Fresh memory holds garbage, and the host cannot reach device
//! memory. A call that breaks its contract ends the process with a message. By its events, each kernel takes a microsecond.
//!
//! There are two devices, which are alike. Neither knows the addresses or the handles of the other.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `STAND_IN_CHIP` | The devices' chip, such as `sm_70` or `gfx1100`; `sm_none` and `gfxnone` for no device |
//! | `STAND_IN_MEMORY` | The memory of each, in bytes |
//! | `STAND_IN_POOLS` | `0` if they have no memory pools |
//! | `STAND_IN_LOOPS` | `0` if CUDA refuses conditional nodes |
//! | `STAND_IN_LOG` | `1` to print the name of each call on standard error |
//! | `STAND_IN_PTXAS` | An assembler that must accept each PTX module |

#![deny(unsafe_code)]

mod driver;
mod gcn;
mod graphs;
mod memory;
mod numbers;
mod ptx;
mod streams;
#[allow(unsafe_code)]
mod sys;
mod tools;
mod work;
