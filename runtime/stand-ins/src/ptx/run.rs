//! Runs a grid, one block after another. The threads of a block take turns, each with its own program counter.

use anyhow::{Context, Result, bail, ensure};

use super::{Action, Address, CONSTANTS, Collective, Function, LOCAL, Module, Operand, PARAMETERS, SHARED, WINDOW};
use crate::memory::{GARBAGE, Memory, read, within, write};
use crate::work::{Code, Kernel, Launch};

const WARP: usize = 32;

/// A thread gives up its turn after this many branches, so that one which spins does not stop the rest.
const BRANCHES_IN_A_TURN: u32 = 1000;
const STACK_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    /// Waiting for its warp, with the register for the result and the values of the operands.
    InWarp(Collective, usize, [u64; 4]),
    Done,
}

#[derive(Clone, Copy)]
struct Frame<'m> {
    function: &'m Function,
    next: usize,
    registers: usize,
    memory: u64,
}

struct Thread<'m> {
    state: State,
    specials: [u64; 4],
    frame: Frame<'m>,
    callers: Vec<Frame<'m>>,
    registers: Vec<u64>,
    stack: Vec<u8>,
}

/// The memory that the threads of a block have in common.
struct Spaces<'m> {
    global: &'m mut Memory,
    shared: Vec<u8>,
    parameters: Vec<u8>,
    constants: Vec<u8>,
}

impl Module {
    pub fn target(&self) -> u32 {
        self.target
    }
}

impl Code for Module {
    fn kernel(&self, name: &str) -> Option<Kernel> {
        let index = *self.names.get(name)?;
        let function = Some(&self.functions[index]).filter(|function| function.is_entry)?;
        Some(Kernel {
            index,
            parameters: function.parameters.clone(),
            max_threads: function.max_threads.unwrap_or(1024),
            shared_bytes: function.shared_bytes,
        })
    }

    fn run(&self, launch: &Launch, global: &mut Memory) -> Result<()> {
        let function = &self.functions[launch.kernel];
        let (parameters, constants) = (launch.arguments.clone(), self.constants.clone());
        let mut spaces = Spaces {
            global,
            shared: vec![0; (function.shared_bytes + launch.shared_bytes) as usize],
            parameters,
            constants,
        };
        for block in 0..launch.blocks {
            spaces.shared.fill(GARBAGE);
            let thread = |thread| Thread::new(function, [thread, launch.threads, block, launch.blocks].map(u64::from));
            self.run_block(&mut (0..launch.threads).map(thread).collect::<Vec<_>>(), &mut spaces)?;
        }
        Ok(())
    }
}

impl Module {
    fn run_block<'m>(&'m self, threads: &mut [Thread<'m>], spaces: &mut Spaces) -> Result<()> {
        loop {
            for warp in threads.chunks_mut(WARP) {
                for thread in warp.iter_mut().filter(|thread| thread.state == State::Running) {
                    thread.take_turn(self, spaces)?;
                }
                release(warp)?;
            }
            if threads.iter().all(|thread| thread.state == State::Done) {
                return Ok(());
            }
            if threads.iter().all(|thread| thread.state != State::Running) {
                let waiting: Vec<_> = threads.iter_mut().filter(|thread| thread.state != State::Done).collect();
                ensure!(waiting.iter().all(|thread| thread.state == State::AtBarrier), "a warp waits for ever");
                ensure!(waiting.iter().all(|thread| thread.place() == waiting[0].place()), "a barrier is divergent");
                waiting.into_iter().for_each(|thread| thread.state = State::Running);
            }
        }
    }
}

/// Completes one collective of a warp, if all its lanes have arrived. The earliest in the code goes first, which is how
/// lanes that have diverged meet again.
fn release(warp: &mut [Thread]) -> Result<()> {
    let lanes = |wanted: &dyn Fn(&Thread) -> bool| {
        (0..warp.len()).filter(|&lane| wanted(&warp[lane])).map(|lane| 1 << lane).sum::<u64>()
    };
    let waiting = || {
        warp.iter().filter_map(|thread| match thread.state {
            State::InWarp(collective, _, operands) => Some((thread, collective, operands[3] & 0xffff_ffff)),
            _ => None,
        })
    };
    let Some(_) = waiting().next() else { return Ok(()) };
    let (alive, running) =
        (lanes(&|thread| thread.state != State::Done), lanes(&|thread| thread.state == State::Running));
    let mut places: Vec<_> = waiting().map(|(thread, collective, mask)| (thread.place(), collective, mask)).collect();
    places.sort_by_key(|(place, collective, _)| (*collective == Collective::ActiveMask, *place));
    places.dedup();
    let ready = places.into_iter().find_map(|(place, collective, mask)| {
        let present = lanes(&|thread| matches!(thread.state, State::InWarp(..)) && thread.place() == place);
        match collective {
            Collective::ActiveMask => (running == 0).then_some((present, present)),
            _ => (mask & alive & !present == 0).then_some((present, mask & alive)),
        }
    });
    let Some((present, members)) = ready else { return Ok(()) };
    let states: Vec<_> = warp.iter().map(|thread| thread.state).collect();
    let sent = |lane: u64| match states.get(lane as usize) {
        Some(State::InWarp(_, _, operands)) if members >> lane & 1 == 1 => Some(operands[0]),
        _ => None,
    };
    for (lane, thread) in (0..).zip(warp).filter(|(lane, _)| present >> lane & 1 == 1) {
        let State::InWarp(collective, result, [own, other, limits, mask]) = thread.state else { continue };
        ensure!(collective == Collective::ActiveMask || mask >> lane & 1 == 1, "a lane is not in its own mask");
        let segment = limits >> 8 & 31;
        let from = |source| match source <= (lane & segment | limits & 31 & !segment) {
            true => sent(source).unwrap_or(u64::from_ne_bytes([GARBAGE; 8])),
            false => own,
        };
        let value = match collective {
            _ if members >> lane & 1 == 0 => continue,
            Collective::ActiveMask | Collective::Barrier => members,
            Collective::Ballot => (0..WARP as u64).map(|lane| (sent(lane).unwrap_or(0) & 1) << lane).sum(),
            Collective::ShuffleIndex => from(lane & segment | other & 31 & !segment),
            Collective::ShuffleButterfly => from(lane ^ other & 31),
        };
        thread.set(result, value);
        thread.state = State::Running;
    }
    Ok(())
}

impl<'m> Thread<'m> {
    fn new(function: &'m Function, specials: [u64; 4]) -> Self {
        Self {
            state: State::Running,
            specials,
            frame: Frame { function, next: 0, registers: 0, memory: 0 },
            callers: Vec::new(),
            registers: vec![u64::from_ne_bytes([GARBAGE; 8]); function.registers],
            stack: vec![GARBAGE; function.frame_bytes as usize],
        }
    }

    /// Where it is in the code: in the kernel, and in the function that is running.
    fn place(&self) -> (usize, usize) {
        (self.callers.first().unwrap_or(&self.frame).next, self.frame.next)
    }

    fn get(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Register(register) => self.registers[self.frame.registers + register],
            Operand::Constant(bits) => bits,
            Operand::Frame(offset) => LOCAL + self.frame.memory + offset,
            Operand::Special(which) => self.specials[which],
            Operand::Lane => self.specials[0] % WARP as u64,
        }
    }

    fn set(&mut self, register: usize, value: u64) {
        self.registers[self.frame.registers + register] = value;
    }

    fn bytes<'s>(&'s mut self, spaces: &'s mut Spaces, place: &Address, count: usize) -> Result<&'s mut [u8]> {
        let address = self.get(place.base).wrapping_add(place.offset);
        ensure!(address.is_multiple_of(place.alignment), "{address:#x} is not aligned to {} bytes", place.alignment);
        let (space, bytes) = match (address & !(WINDOW - 1), address % WINDOW) {
            (SHARED, offset) => (SHARED / WINDOW, within(&mut spaces.shared, offset, count)),
            (LOCAL, offset) => (LOCAL / WINDOW, within(&mut self.stack, offset, count)),
            (PARAMETERS, offset) => (PARAMETERS / WINDOW, within(&mut spaces.parameters, offset, count)),
            (CONSTANTS, offset) => (0, within(&mut spaces.constants, offset, count)),
            _ => (0, spaces.global.bytes(address, count)),
        };
        ensure!(place.space.is_none_or(|named| named == space), "{address:#x} is in another state space");
        bytes
    }

    fn take_turn(&mut self, module: &'m Module, spaces: &mut Spaces) -> Result<()> {
        let mut branches = 0;
        while self.state == State::Running && branches < BRANCHES_IN_A_TURN {
            let instruction = self.frame.function.code.get(self.frame.next).context("a function has no end")?;
            self.frame.next += 1;
            if instruction.guard.is_some_and(|(flag, wanted)| (self.get(Operand::Register(flag)) & 1 == 1) != wanted) {
                continue;
            }
            match &instruction.action {
                Action::Compute(result, [a, b, c, d], formula) => {
                    self.set(*result, formula([self.get(*a), self.get(*b), self.get(*c), self.get(*d)]));
                }
                Action::Load(result, place, ty) => {
                    let bits = read(self.bytes(spaces, place, ty.bytes())?);
                    self.set(*result, ty.int(bits) as u64);
                }
                Action::Store(place, value, ty) => {
                    let bits = self.get(*value);
                    write(self.bytes(spaces, place, ty.bytes())?, bits);
                }
                Action::Atomic(result, place, [a, b], ty, formula) => {
                    let (a, b, bytes) = (self.get(*a), self.get(*b), self.bytes(spaces, place, ty.bytes())?);
                    let old = read(bytes);
                    write(bytes, formula([old, a, b, 0]));
                    self.set(*result, old);
                }
                Action::Branch(choice, labels) => {
                    let label = labels.get(self.get(*choice) as u32 as usize).context("a jump beyond its table")?;
                    (self.frame.next, branches) = (self.frame.function.labels[*label], branches + 1)
                }
                Action::Call(callee, arguments, _) => self.enter(&module.functions[*callee], arguments)?,
                Action::Return => self.leave(),
                Action::Exit => self.state = State::Done,
                Action::Trap => bail!("a thread trapped"),
                Action::Barrier => self.state = State::AtBarrier,
                Action::Warp(result, collective, operands) => {
                    self.state = State::InWarp(*collective, *result, operands.map(|operand| self.get(operand)));
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self, function: &'m Function, arguments: &[u64]) -> Result<()> {
        let memory = (self.stack.len() + 1).next_multiple_of(16);
        ensure!(memory < STACK_BYTES, "the stack overflows");
        self.stack.resize(memory + function.frame_bytes as usize, GARBAGE);
        for (argument, &(offset, bytes)) in arguments.iter().zip(&function.parameters) {
            let from = (self.frame.memory + argument) as usize;
            self.stack.copy_within(from..from + bytes, memory + offset as usize);
        }
        let frame = Frame { function, next: 0, registers: self.registers.len(), memory: memory as u64 };
        self.registers.resize(frame.registers + function.registers, 0);
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        Ok(())
    }

    fn leave(&mut self) {
        let Some(caller) = self.callers.pop() else { return self.state = State::Done };
        let callee = std::mem::replace(&mut self.frame, caller);
        if let Action::Call(_, _, results) = &caller.function.code[caller.next - 1].action {
            for (result, &(offset, bytes)) in results.iter().zip(&callee.function.results) {
                let from = (callee.memory + offset) as usize;
                self.stack.copy_within(from..from + bytes, (caller.memory + result) as usize);
            }
        }
        self.registers.truncate(callee.registers);
        self.stack.truncate((caller.memory + caller.function.frame_bytes) as usize);
    }
}
