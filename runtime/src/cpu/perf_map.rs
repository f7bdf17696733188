//! Tells Linux's `perf` the names of generated functions, through the file that it looks for.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use crate::sys::orc::{Jit, symbols};

/// The map of this process, if it is wanted. `perf record` sets `PERF_BUILDID_DIR` for the command that it starts.
fn open() -> Option<File> {
    let is_under_perf = || std::env::var_os("PERF_BUILDID_DIR").is_some();
    std::env::var_os("QD_PERF_MAP").map_or_else(is_under_perf, |value| value == "1").then_some(())?;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    OpenOptions::new().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path).ok()
}

/// Adds the public functions of linked objects. A map that cannot be written is no reason to stop a program.
pub fn announce(objects: &[Vec<u8>], code: &Jit) {
    let Some(mut map) = open() else { return };
    let line = |(name, size): (String, u64)| {
        code.lookup(&name).ok().map(|address| format!("{:x} {size:x} qd::{name}\n", address as usize))
    };
    let lines: String = objects.iter().flat_map(|object| symbols(object)).filter_map(line).collect();
    _ = map.write_all(lines.as_bytes());
}
