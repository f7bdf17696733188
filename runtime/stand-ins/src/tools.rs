//! The settings, and the programs that read device code.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn setting(name: &str) -> Option<String> {
    std::env::var(format!("STAND_IN_{name}")).ok().filter(|value| !value.is_empty())
}

fn filter(command: &mut Command, input: &[u8]) -> Result<String> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {command:?}"))?;
    child.stdin.take().context("no pipe")?.write_all(input)?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn disassemble(code_object: &[u8]) -> Result<String> {
    filter(Command::new(concat!(env!("LLVM_SYS_221_PREFIX"), "/bin/llvm-objdump")).args(["-d", "-"]), code_object)
}

pub fn assemble(ptx: &str, chip: &str) -> Result<()> {
    let Some(assembler) = setting("PTXAS") else { return Ok(()) };
    filter(Command::new(assembler).args(["--gpu-name", chip, "--output-file", "/dev/null", "-"]), ptx.as_bytes())
        .map(drop)
}
