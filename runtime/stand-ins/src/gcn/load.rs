//! Reads a code object: its segments, the metadata and descriptors of its kernels, and its instructions.

use anyhow::{Context, Result, ensure};
use elf::endian::LittleEndian;
use elf::note::Note;
use elf::{ElfBytes, abi};
use rmpv::Value;

use super::{Entry, Module, decode};
use crate::work::Kernel;
use crate::{memory, tools};

const AMDGPU: u16 = 224;
const METADATA: u64 = 32;

pub fn load(bytes: &[u8], chip: &str) -> Result<Module> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes)?;
    ensure!(file.ehdr.e_machine == AMDGPU && file.ehdr.e_type == abi::ET_DYN, "it is no linked code object");
    let mut module = Module::default();
    let mut metadata = None;
    for segment in file.segments().context("no segments")? {
        if segment.p_type == abi::PT_LOAD {
            let (start, data) = (segment.p_vaddr as usize, file.segment_data(&segment)?);
            module.image.resize(module.image.len().max(start + segment.p_memsz as usize), 0);
            module.image[start..][..data.len()].copy_from_slice(data);
        } else if segment.p_type == abi::PT_NOTE {
            for note in file.segment_data_as_notes(&segment)? {
                if let Note::Unknown(note) = note
                    && note.n_type == METADATA
                {
                    metadata = Some(rmpv::decode::read_value(&mut &note.desc[..])?);
                }
            }
        }
    }
    let metadata = metadata.context("no metadata")?;
    let target = text(&metadata["amdhsa.target"])?;
    ensure!(target.split([':', '-']).any(|part| part == chip), "code for {target} cannot run on {chip}");

    let (symbols, names) = file.dynamic_symbol_table()?.context("no symbols")?;
    let name = |symbol: &elf::symbol::Symbol| names.get(symbol.st_name as usize).unwrap_or_default();
    let undefined = symbols.iter().find(|symbol| symbol.is_undefined() && symbol.st_name != 0);
    ensure!(undefined.is_none(), "{:?} is not defined", undefined.as_ref().map(name));
    for described in list(&metadata["amdhsa.kernels"]) {
        let wanted = text(&described[".symbol"])?;
        let at = symbols.iter().find(|symbol| name(symbol) == wanted).context("no descriptor")?.st_value as usize;
        let mut descriptor: [u8; 64] = module.image[at..][..64].try_into()?;
        // The start of the code is given relative to the descriptor.
        let start = memory::read(&descriptor[16..24]).wrapping_add(at as u64);
        memory::write(&mut descriptor[16..24], start);
        module.lanes = number(&described[".wavefront_size"])?;
        module.flushes = descriptor[50] & 3 == 0;
        module.entries.push(entry(described, descriptor, module.entries.len())?);
    }
    for line in tools::disassemble(bytes)?.lines().filter(|line| line.starts_with('\t')) {
        let Some((instruction, encoding)) = line.split_once("//") else { continue };
        let (address, words) = encoding.split_once(':').context("no address")?;
        let address = u64::from_str_radix(address.trim(), 16)?;
        let next = address + 4 * words.split_whitespace().take_while(|word| !word.starts_with('<')).count() as u64;
        let actions = decode::instruction(&module, instruction.trim(), next).with_context(|| line.to_owned())?;
        module.positions.insert(address, module.code.len());
        module.code.extend(actions);
    }
    Ok(module)
}

fn entry(described: &Value, descriptor: [u8; 64], index: usize) -> Result<Entry> {
    let (mut parameters, mut hidden) = (Vec::new(), Vec::new());
    for argument in list(&described[".args"]) {
        let (offset, size) = (number(&argument[".offset"])?, number(&argument[".size"])?);
        match text(&argument[".value_kind"])?.strip_prefix("hidden_") {
            Some(kind) => hidden.push((kind.to_owned(), offset, size)),
            None => parameters.push((offset as u64, size)),
        }
    }
    let max_threads = number(&described[".max_flat_workgroup_size"])? as u32;
    let kernel = Kernel { index, parameters, max_threads, shared_bytes: memory::read(&descriptor[..4]) };
    Ok(Entry { name: text(&described[".name"])?.to_owned(), kernel, descriptor, hidden })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().context("the metadata lacks a name")
}

fn number(value: &Value) -> Result<usize> {
    Ok(value.as_u64().context("the metadata lacks a number")? as usize)
}
