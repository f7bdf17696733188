//! Tells Linux's `perf` the names of generated functions, through the file that it looks for.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use qd_abi::{Artefact, entry_of};

use crate::sys::orc::{Library, symbols};

/// The map of this process, if it is wanted. `perf record` sets `PERF_BUILDID_DIR` for the command that it starts.
fn open() -> Option<File> {
    let is_under_perf = || std::env::var_os("PERF_BUILDID_DIR").is_some();
    std::env::var_os("QD_PERF_MAP").map_or_else(is_under_perf, |value| value == "1").then_some(())?;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    OpenOptions::new().create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path).ok()
}

/// Adds the public functions of linked objects. A map that cannot be written is no reason to stop a program.
pub fn announce(artefact: &Artefact, code: &Library) {
    let Some(mut map) = open() else { return };
    let mut lines = String::new();
    for (object, function) in artefact.objects.iter().zip(&artefact.functions) {
        let tier = if function.is_quick { " (quick)" } else { "" };
        for (symbol, size) in symbols(object).into_iter().filter(|(symbol, _)| *symbol != entry_of(&function.symbol)) {
            if let (Ok(address), Some(suffix)) = (code.lookup(&symbol), symbol.strip_prefix(&function.symbol)) {
                lines += &format!("{:x} {size:x} qd::{}{suffix}{tier}\n", address as usize, function.name);
            }
        }
    }
    _ = map.write_all(lines.as_bytes());
}
