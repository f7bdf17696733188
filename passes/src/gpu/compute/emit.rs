//! Joins the kernels with the vendor's mathematical library, and optimises them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qd_dialect::{Module, keys};

use crate::llvm::{Function, Machine, Unit};

pub struct Library<'a> {
    /// Its bitcode, which only a kernel that calls it needs.
    pub find: fn() -> Result<PathBuf>,
    /// The module flags and the global constants by which it and the target are configured.
    pub flags: &'a [(&'a str, u64)],
    pub constants: &'a [(&'a str, u64)],
}

pub fn optimised(module: &Module, machine: &Machine, library: &Library) -> Result<Unit> {
    let mut unit = Unit::translate(module, machine)?;
    let kernels: Vec<_> = unit.definitions().map(Function::name).collect();
    if undefined(&unit).is_some() {
        let path = (library.find)()?;
        let linked = std::fs::read(&path).map_err(Into::into).and_then(|bitcode| unit.link(&bitcode));
        linked.with_context(|| format!("cannot use {}", path.display()))?;
    }
    unit.export(|name| kernels.iter().any(|kernel| kernel == name));
    configure(&unit, library)?;
    unit.optimise("default<O3>")?;
    if module.top().has(keys::WIDE_ACCESSES) {
        // Accesses are merged by their alignment, which cannot be inferred through a cast to a generic pointer.
        unit.optimise("function(infer-address-spaces,infer-alignment)")?;
    }
    let missing = undefined(&unit);
    ensure!(missing.is_none(), "the device library has no {}", missing.unwrap_or_default());
    Ok(unit)
}

/// A function that is called and that nothing defines.
fn undefined(unit: &Unit) -> Option<String> {
    let missing = unit.functions().filter(|function| !function.is_defined() && function.is_used());
    missing.map(Function::name).find(|name| !name.starts_with("llvm."))
}

fn configure(unit: &Unit, library: &Library) -> Result<()> {
    for &(name, value) in library.flags {
        ensure!(unit.add_flag(name, value), "the device library sets {name}");
    }
    for &(name, value) in library.constants {
        unit.define_constant(name, value)?;
    }
    for function in unit.definitions() {
        // A function is inlined only into one for the same processor and the same denormals.
        for name in [c"target-cpu", c"target-features", c"denormal-fp-math"] {
            function.remove_option(name);
        }
        function.set_option(c"denormal-fp-math-f32", c"preserve-sign,preserve-sign");
    }
    Ok(())
}
