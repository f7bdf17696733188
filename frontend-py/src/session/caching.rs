//! The settings of the disk cache.

use qd_passes::{Object, ObjectCache};
use qd_runtime::{Cache, Digest};

/// The disk cache, and what its keys have in common.
pub struct Caching {
    pub cache: Cache,
    /// The build and the compiler's options.
    for_code: String,
    /// Also the options of `qd.init`, which Python code can read.
    pub for_traces: String,
    /// Whether each hit is compiled again and compared.
    pub is_checked: bool,
}

impl Caching {
    pub fn new(
        (folder, limit, build, options): (std::path::PathBuf, u64, String, String),
        compiler: &qd_passes::Options,
    ) -> Self {
        // The code is the same on any number of threads.
        let compiler = qd_passes::Options { threads: 0, ..compiler.clone() };
        let for_code = format!("{} {compiler:?}", Digest::of(&[build.as_bytes()]));
        let is_checked = std::env::var_os("QD_CHECK_CACHE").is_some_and(|value| value == "1");
        Self { cache: Cache::new(folder, limit), for_traces: format!("{for_code} {options}"), for_code, is_checked }
    }

    /// The key of what is compiled from a kernel's IR, or from the piece of one that has this symbol.
    pub fn key_of_code(&self, source: &str) -> Digest {
        Digest::of(&[self.for_code.as_bytes(), source.as_bytes()])
    }
}

impl ObjectCache for Caching {
    fn get(&self, symbol: &str) -> Option<Object> {
        self.cache.get(self.key_of_code(symbol))
    }

    fn put(&self, symbol: &str, object: &Object) {
        self.cache.put(self.key_of_code(symbol), object);
    }
}
