//! An LLVM module and its way to machine code, through LLVM's C API.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMDiagnosticSeverity, LLVMLinkage, LLVMModuleFlagBehavior, LLVMTypeKind};
use llvm_sys::{bit_reader, bit_writer, linker};
use qd_dialect::{Module, Op};

use super::function::Function;
use super::generator::Generator;
use super::targets::Machine;
use super::{chain, take_message};

/// # Safety
/// The caller must own `buffer`. This frees it.
unsafe fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the buffer has this many bytes, which are copied before it is freed.
    unsafe {
        let bytes = std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}

/// An LLVM module in a context of its own, and the code generator that it is for.
///
/// It owns all three. Whatever may delete a function borrows it mutably, so a [`Function`] never dangles.
pub struct Unit {
    context: LLVMContextRef,
    /// Null only until a constructor returns.
    module: LLVMModuleRef,
    generator: Generator,
    diagnostics: Box<RefCell<Diagnostics>>,
}

/// The name of a function, and the bytes in its stack frame.
pub type Frame = (String, usize);

#[derive(Default)]
struct Diagnostics {
    /// Without a handler to collect them, an error would end the process.
    errors: Vec<String>,
    frames: Vec<Frame>,
}

/// Reads the warning `... stack frame size (24) exceeds limit (0) in function 'name'`.
fn frame_in(warning: &str) -> Option<Frame> {
    let (bytes, rest) = warning.split_once("stack frame size (")?.1.split_once(')')?;
    Some((rest.split_once('\'')?.1.strip_suffix('\'')?.to_owned(), bytes.parse().ok()?))
}

extern "C" fn collect(diagnostic: LLVMDiagnosticInfoRef, collected: *mut c_void) {
    // SAFETY: the diagnostic lives during this call, and `collected` is the box of the unit whose context calls.
    unsafe {
        let mut collected = (*collected.cast::<RefCell<Diagnostics>>()).borrow_mut();
        let message = || take_message(LLVMGetDiagInfoDescription(diagnostic));
        match LLVMGetDiagInfoSeverity(diagnostic) {
            LLVMDiagnosticSeverity::LLVMDSError => collected.errors.push(message()),
            LLVMDiagnosticSeverity::LLVMDSWarning => collected.frames.extend(frame_in(&message())),
            _ => {}
        }
    }
}

impl Unit {
    fn empty(machine: &Machine) -> Result<Self> {
        let generator = Generator::new(machine)?;
        // SAFETY: the box keeps its address, and is dropped after the context.
        unsafe {
            let unit =
                Self { context: LLVMContextCreate(), module: null_mut(), generator, diagnostics: Box::default() };
            LLVMContextSetDiscardValueNames(unit.context, 1);
            let diagnostics = (&raw const *unit.diagnostics).cast_mut().cast();
            LLVMContextSetDiagnosticHandler(unit.context, Some(collect), diagnostics);
            Ok(unit)
        }
    }

    /// From a module of the LLVM dialect.
    pub fn translate(module: &Module, machine: &Machine) -> Result<Self> {
        Self::translate_part(module, module.top(), machine)
    }

    /// From a `builtin.module` that is `module`'s own op, or is inside it.
    pub fn translate_part<'c>(module: &'c Module, op: Op<'c>, machine: &Machine) -> Result<Self> {
        let mut unit = Self::empty(machine)?;
        // The translation takes the alignment of each access from the layout.
        op.set_attr("llvm.data_layout", op.context().string(unit.layout().to_str()?));
        // SAFETY: the context is live, and the new module is in it.
        unsafe {
            unit.module = module.raw().translate(op, unit.context.cast()).cast();
            if unit.module.is_null() {
                return Err(module.failure());
            }
            unit.claim(unit.module);
        }
        Ok(unit)
    }

    pub fn parse(bitcode: &[u8], machine: &Machine) -> Result<Self> {
        let mut unit = Self::empty(machine)?;
        // SAFETY: the buffer borrows `bitcode`, and is read in full before it is freed. A failure reports an error.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr(), 0);
            bit_reader::LLVMParseBitcodeInContext2(unit.context, buffer, &mut unit.module);
            LLVMDisposeMemoryBuffer(buffer);
        }
        unit.check().map(|()| unit)
    }

    fn layout(&self) -> CString {
        // SAFETY: the machine is live. The layout and its text are new, and each is freed once.
        unsafe {
            let layout = LLVMCreateTargetDataLayout(self.generator.raw);
            let text = take_message(LLVMCopyStringRepOfTargetData(layout));
            LLVMDisposeTargetData(layout);
            CString::new(text).unwrap_or_default()
        }
    }

    /// Marks a module as one for this machine.
    ///
    /// # Safety
    /// `module` must be live.
    unsafe fn claim(&self, module: LLVMModuleRef) {
        // SAFETY: both strings end in a zero, and are copied before they are freed.
        unsafe {
            let triple = LLVMGetTargetMachineTriple(self.generator.raw);
            LLVMSetDataLayout(module, self.layout().as_ptr());
            LLVMSetTarget(module, triple);
            LLVMDisposeMessage(triple);
        }
    }

    fn check(&self) -> Result<()> {
        let errors = std::mem::take(&mut self.diagnostics.borrow_mut().errors);
        if errors.is_empty() { Ok(()) } else { bail!(errors.join("\n")) }
    }

    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        // SAFETY: no function is deleted while the iterator borrows the unit.
        unsafe { chain(LLVMGetFirstFunction(self.module), LLVMGetNextFunction).map(|raw| Function::new(raw)) }
    }

    pub fn definitions(&self) -> impl Iterator<Item = Function<'_>> {
        self.functions().filter(|function| function.is_defined())
    }

    pub fn function(&self, name: &str) -> Option<Function<'_>> {
        // SAFETY: the name comes with its length, and no function is deleted while the unit is borrowed.
        unsafe {
            let raw = LLVMGetNamedFunctionWithLength(self.module, name.as_ptr().cast(), name.len());
            (!raw.is_null()).then(|| Function::new(raw))
        }
    }

    /// If another function has the new name already, that one gets the calls instead.
    pub fn rename_declaration(&self, old: &str, new: &str) {
        let declaration = self.function(old).expect("a declaration");
        match self.function(new) {
            Some(other) => declaration.replace_uses(other),
            None => declaration.rename(new),
        }
    }

    /// The names of private globals mean nothing, and would tell equal modules apart.
    pub fn forget_names_of_constants(&self) {
        // SAFETY: no global is deleted.
        unsafe {
            let globals = chain(LLVMGetFirstGlobal(self.module), LLVMGetNextGlobal);
            let private = globals.filter(|&global| LLVMGetLinkage(global) == LLVMLinkage::LLVMPrivateLinkage);
            private.for_each(|global| LLVMSetValueName2(global, c"".as_ptr(), 0));
        }
    }

    /// Takes from a library the functions that the module calls. Only those are read.
    pub fn link(&mut self, bitcode: &[u8]) -> Result<()> {
        let mut library = null_mut();
        // SAFETY: the reader owns the buffer only if it succeeds. The linker frees the library.
        unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr());
            if bit_reader::LLVMGetBitcodeModuleInContext2(self.context, buffer, &mut library) == 0 {
                self.claim(library);
                for function in chain(LLVMGetFirstFunction(library), LLVMGetNextFunction) {
                    if LLVMIsDeclaration(function) == 0 && LLVMGetLinkage(function) == LLVMLinkage::LLVMExternalLinkage
                    {
                        LLVMSetLinkage(function, LLVMLinkage::LLVMLinkOnceODRLinkage);
                    }
                }
                linker::LLVMLinkModules2(self.module, library);
            } else {
                LLVMDisposeMemoryBuffer(buffer);
            }
        }
        self.check()
    }

    /// Makes every function private but those whose names are wanted.
    pub fn export(&self, is_wanted: impl Fn(&str) -> bool) {
        self.definitions().filter(|function| !is_wanted(&function.name())).for_each(Function::make_private);
    }

    /// Sets a flag of the module, and returns whether it had none of that name.
    pub fn add_flag(&self, name: &str, value: u64) -> bool {
        let (key, bytes) = (name.as_ptr().cast(), name.len());
        // SAFETY: the name comes with its length, and the constant is in the module's context.
        unsafe {
            let is_new = LLVMGetModuleFlag(self.module, key, bytes).is_null();
            if is_new {
                let value = LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(self.context), value, 0));
                LLVMAddModuleFlag(
                    self.module,
                    LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorOverride,
                    key,
                    bytes,
                    value,
                );
            }
            is_new
        }
    }

    /// Makes a global a private constant, if the module has one of this name.
    pub fn define_constant(&self, name: &str, value: u64) -> Result<()> {
        // SAFETY: the name ends in a zero. The global is used only if it exists, and gets an integer only if it is one.
        unsafe {
            let global = LLVMGetNamedGlobal(self.module, CString::new(name)?.as_ptr());
            if !global.is_null() {
                let ty = LLVMGlobalGetValueType(global);
                ensure!(LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMIntegerTypeKind, "{name} is not an integer");
                LLVMSetInitializer(global, LLVMConstInt(ty, value, 0));
                LLVMSetGlobalConstant(global, 1);
                LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
            }
        }
        Ok(())
    }

    /// See [`super::masks`].
    pub fn widen_masks(&mut self) {
        // SAFETY: the unit is borrowed mutably, so no handle into it exists.
        unsafe {
            let functions = chain(LLVMGetFirstFunction(self.module), LLVMGetNextFunction);
            functions.for_each(|function| super::masks::widen_masks(function));
        }
    }

    pub fn verify(&self) -> Result<()> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        // SAFETY: the module is live, and the message is always set.
        let (is_broken, message) =
            unsafe { (LLVMVerifyModule(self.module, action, &mut message), take_message(message)) };
        if is_broken == 0 { Ok(()) } else { bail!(message) }
    }

    /// See [`super::long_blocks`].
    pub fn split_long_blocks(&mut self) {
        // SAFETY: the unit is borrowed mutably, so no handle into it exists.
        unsafe {
            let functions = chain(LLVMGetFirstFunction(self.module), LLVMGetNextFunction);
            functions.for_each(|function| super::long_blocks::split(function));
        }
    }

    /// See [`super::single_lanes`].
    pub fn scalarise_single_lane_stores(&mut self) {
        // SAFETY: the unit is borrowed mutably, so no handle into it exists.
        unsafe {
            let functions = chain(LLVMGetFirstFunction(self.module), LLVMGetNextFunction);
            functions.for_each(|function| super::single_lanes::scalarise_stores(function));
        }
    }

    /// Runs passes that are written as for `opt -passes`.
    pub fn optimise(&mut self, passes: &str) -> Result<()> {
        let passes = CString::new(passes)?;
        // SAFETY: the text ends in a zero. Asking an error for its message frees it, and the message is freed once.
        unsafe {
            let settings = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.module, passes.as_ptr(), self.generator.raw, settings);
            LLVMDisposePassBuilderOptions(settings);
            if !error.is_null() {
                let message = LLVMGetErrorMessage(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                LLVMDisposeErrorMessage(message);
                bail!(text);
            }
        }
        self.check()
    }

    /// Has the code generator work as for `-O0`.
    pub fn generate_quickly(&mut self) -> Result<()> {
        self.generator.quick().map(|quick| self.generator = quick)
    }

    fn emit(&mut self, kind: LLVMCodeGenFileType) -> Result<Vec<u8>> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: the call always makes a buffer, and a message if it fails.
        let code = unsafe {
            let failed =
                LLVMTargetMachineEmitToMemoryBuffer(self.generator.raw, self.module, kind, &mut message, &mut buffer);
            let code = take_buffer(buffer);
            ensure!(failed == 0, take_message(message));
            code
        };
        self.check().map(|()| code)
    }

    pub fn object(mut self) -> Result<Vec<u8>> {
        self.emit(LLVMCodeGenFileType::LLVMObjectFile)
    }

    /// Also returns the frame of each function that has one. The C API tells that only in a warning.
    pub fn object_and_frames(mut self) -> Result<(Vec<u8>, Vec<Frame>)> {
        self.definitions().for_each(|function| function.set_option(c"warn-stack-size", c"0"));
        Ok((self.emit(LLVMCodeGenFileType::LLVMObjectFile)?, self.diagnostics.take().frames))
    }

    pub fn assembly(mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.emit(LLVMCodeGenFileType::LLVMAssemblyFile)?).into_owned())
    }

    pub fn text(&self) -> String {
        // SAFETY: the module is live, and the string is new.
        unsafe { take_message(LLVMPrintModuleToString(self.module)) }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live, and the buffer is new.
        unsafe { take_buffer(bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.module)) }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the unit. The context frees the module.
        unsafe { LLVMContextDispose(self.context) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::Family;

    const HOST: Machine = Machine { family: Family::Cpu(qd_abi::Architecture::HOST), name: "", features: "" };

    fn unit(text: &str) -> Unit {
        Unit::translate(&Module::parse(text).unwrap(), &HOST).unwrap()
    }

    const CALLER: &str = "llvm.func @wanted()  llvm.func @caller() { llvm.call @wanted() : () -> ()  llvm.return }";

    #[test]
    fn linking_takes_only_what_is_called() {
        let library = unit("llvm.func @wanted() { llvm.return }  llvm.func @spare() { llvm.return }").bitcode();
        let mut unit = unit(CALLER);
        unit.link(&library).unwrap();
        let mut names: Vec<_> = unit.definitions().map(Function::name).collect();
        names.sort_unstable();
        assert_eq!(names, ["caller", "wanted"]);
    }

    #[test]
    fn the_frame_of_a_function_is_reported() {
        let text = "llvm.func @sink(!llvm.ptr)
            llvm.func @roomy() {
              %count = llvm.mlir.constant(100000 : i64) : i64
              %room = llvm.alloca %count x i8 : (i64) -> !llvm.ptr
              llvm.call @sink(%room) : (!llvm.ptr) -> ()
              llvm.return
            }";
        let (_, frames) = unit(text).object_and_frames().unwrap();
        assert!(matches!(&frames[..], [(name, 100_000..100_100)] if name == "roomy"), "{frames:?}");
    }

    #[test]
    fn bad_input_is_an_error() {
        let mut unit = unit(&format!("{CALLER}  llvm.mlir.global external @real() : f32"));
        assert!(unit.link(b"this is not bitcode!").unwrap_err().to_string().contains("bitcode"));
        assert!(unit.optimise("no-such-pass").unwrap_err().to_string().contains("no-such-pass"));
        assert_eq!(unit.define_constant("real", 1).unwrap_err().to_string(), "real is not an integer");
        assert!(Unit::parse(b"", &HOST).is_err());
    }
}
