//! Where the vendors' libraries and linker are.

use std::env;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

static PACKAGES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names the folders that hold installed Python packages, as NVIDIA's wheels have libdevice.
pub fn search_packages_in(folders: Vec<PathBuf>) {
    *PACKAGES.lock().unwrap_or_else(PoisonError::into_inner) = folders;
}

fn named_by(variables: &[&str]) -> Vec<PathBuf> {
    variables.iter().filter_map(env::var_os).filter(|value| !value.is_empty()).map(PathBuf::from).collect()
}

fn below(roots: impl IntoIterator<Item = PathBuf>, places: &[&str]) -> Vec<PathBuf> {
    roots.into_iter().flat_map(|root| places.iter().map(move |place| root.join(place))).collect()
}

fn first(folders: impl IntoIterator<Item = PathBuf>, names: &[&str]) -> Option<PathBuf> {
    below(folders, names).into_iter().find(|path| path.is_file())
}

pub fn libdevice() -> Result<PathBuf> {
    let packages = PACKAGES.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let toolkits = [
        below(packages, &["nvidia/cuda_nvcc", "nvidia/cu13"]),
        named_by(&["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]),
        ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].map(PathBuf::from).into(),
    ];
    first(toolkits.concat(), &["nvvm/libdevice/libdevice.10.bc"]).context(
        "this kernel needs NVIDIA's libdevice: install quadrants[cuda], or set CUDA_HOME to the folder of a CUDA toolkit",
    )
}

fn rocm() -> Vec<PathBuf> {
    [named_by(&["ROCM_PATH", "CONDA_PREFIX"]), vec!["/opt/rocm".into()]].concat()
}

/// The folders whose names are a prefix and then a version, such as `/usr/lib/llvm-17`, the newest first.
fn versions(parents: Vec<PathBuf>, prefix: &str) -> Vec<PathBuf> {
    let entries = parents.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut folders: Vec<_> = named.map(|entry| entry.path()).collect();
    folders.sort_by(|left, right| right.cmp(left));
    folders
}

pub fn ocml() -> Result<PathBuf> {
    // Newer releases of ROCm, Debian and Fedora keep it with the headers of clang.
    let with_clang = |roots| versions(below(roots, &["lib/clang", "lib/llvm/lib/clang"]), "");
    let system = [vec!["/usr".into()], versions(vec!["/usr/lib".into()], "llvm-")].concat();
    let debian = vec![format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into()];
    let roots = [rocm(), with_clang(rocm()), debian, with_clang(system)].concat();
    let places = ["amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"];
    let folders = [named_by(&["HIP_DEVICE_LIB_PATH"]), below(roots, &places)];
    first(folders.concat(), &["ocml.bc"]).context(
        "this kernel needs ROCm's device libraries: set ROCM_PATH, or HIP_DEVICE_LIB_PATH to the folder of ocml.bc",
    )
}

pub fn lld() -> Result<PathBuf> {
    let programs = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    first([below(rocm(), &["llvm/bin", "lib/llvm/bin"]), programs].concat(), &["ld.lld", "ld.lld-22"])
        .context("code for AMD needs the linker ld.lld: set ROCM_PATH, or put the linker on PATH")
}
