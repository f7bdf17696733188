//! Translates the SPIR-V on its input to Metal's shading language, as MoltenVK does.

use std::io::Read;

use spirv_cross2::compile::{CompilableTarget, msl::MslVersion};
use spirv_cross2::{Compiler, Module, targets::Msl};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
    let mut options = Msl::options();
    options.version = MslVersion::new(3, 0, 0);
    print!("{}", Compiler::<Msl>::new(Module::from_words(&words))?.compile(&options)?);
    Ok(())
}
