//! Runs a grid, one block after another. The waves of a block take turns.

use anyhow::{Context, Result, bail, ensure};

use super::operand::{Operand, Place, Registers};
use super::{
    ARGUMENTS, Action, Address, Compute, EXEC, Entry, IMAGE, INDICES, Module, PACKET, PRIVATE, SHARED, WINDOW,
};
use crate::memory::{GARBAGE, Memory, read, within, write};
use crate::numbers::Type;
use crate::work::{Code, Kernel, Launch};

/// A wave gives up its turn after this many branches, so that one which spins does not stop the rest.
const BRANCHES_IN_A_TURN: u32 = 1000;

/// What the runtime reserves for a kernel whose stack has no bound.
const DYNAMIC_STACK_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    Done,
}

struct Wave<'m> {
    module: &'m Module,
    state: State,
    next: usize,
    registers: Registers,
    stacks: Vec<Vec<u8>>,
}

/// The memory that the waves of a block have in common.
struct Spaces<'m> {
    global: &'m mut Memory,
    shared: Vec<u8>,
    arguments: Vec<u8>,
    image: Vec<u8>,
    packet: [u8; 64],
}

impl Code for Module {
    fn kernel(&self, name: &str) -> Option<Kernel> {
        self.entries.iter().find(|entry| entry.name == name).map(|entry| entry.kernel.clone())
    }

    fn run(&self, launch: &Launch, global: &mut Memory) -> Result<()> {
        let entry = &self.entries[launch.kernel];
        let (shared, image) = (vec![0; (entry.kernel.shared_bytes + launch.shared_bytes) as usize], self.image.clone());
        let mut spaces = Spaces { global, shared, arguments: arguments(entry, launch), image, packet: packet(launch) };
        let wave =
            |_| Wave { module: self, state: State::Done, next: 0, registers: Registers::new(), stacks: Vec::new() };
        let mut waves: Vec<_> = (0..launch.threads.div_ceil(self.lanes as u32)).map(wave).collect();
        for block in 0..launch.blocks {
            spaces.shared.fill(GARBAGE);
            for (first, wave) in (0..launch.threads).step_by(self.lanes).zip(&mut waves) {
                wave.start(entry, block, first, (launch.threads - first).min(self.lanes as u32))?;
            }
            while waves.iter().any(|wave| wave.state != State::Done) {
                waves.iter_mut().try_for_each(|wave| wave.take_turn(&mut spaces))?;
                if waves.iter().all(|wave| wave.state != State::Running) {
                    waves
                        .iter_mut()
                        .filter(|wave| wave.state == State::AtBarrier)
                        .for_each(|wave| wave.state = State::Running);
                }
            }
        }
        Ok(())
    }
}

fn arguments(entry: &Entry, launch: &Launch) -> Vec<u8> {
    let mut bytes = launch.arguments.clone();
    // Scalar loads may reach past the last argument.
    bytes.resize((read(&entry.descriptor[8..12]) as usize).next_multiple_of(64), GARBAGE);
    for (kind, offset, size) in &entry.hidden {
        let value = match kind.as_str() {
            "block_count_x" => launch.blocks,
            "group_size_x" => launch.threads,
            "block_count_y" | "block_count_z" | "group_size_y" | "group_size_z" | "grid_dims" => 1,
            _ => 0,
        };
        write(&mut bytes[*offset..][..*size], value.into());
    }
    bytes
}

/// The sizes in an HSA dispatch packet.
fn packet(launch: &Launch) -> [u8; 64] {
    let mut packet = [0; 64];
    for (offset, size) in [(4, launch.threads), (6, 1), (8, 1), (12, launch.threads * launch.blocks), (16, 1), (20, 1)]
    {
        write(&mut packet[offset..][..4], size.into());
    }
    packet
}

impl Wave<'_> {
    /// Sets the registers that the kernel's descriptor asks for.
    fn start(&mut self, entry: &Entry, block: u32, first_thread: u32, threads: u32) -> Result<()> {
        let field = |offset: usize, bytes: usize| read(&entry.descriptor[offset..][..bytes]);
        let (properties, system) = (field(56, 2), field(52, 4));
        let mut next = 0;
        for (bit, (count, value)) in
            [(4, 0), (2, PACKET), (2, 0), (2, ARGUMENTS), (2, 0), (2, 0), (1, 0)].into_iter().enumerate()
        {
            if properties >> bit & 1 == 1 {
                self.registers.set(&Operand::new(Place::Scalar(next), 64), 0, value);
                next += count;
            }
        }
        self.registers.scalars[INDICES..].fill(0);
        let ids = (system >> 1 & 31) as usize;
        self.registers.scalars[ids..][..4].copy_from_slice(&[block * (system >> 7 & 1) as u32, 0, 0, 0]);
        self.registers.vectors[0] = std::array::from_fn(|lane| first_thread + lane as u32);
        self.registers.set(&self.mask(EXEC), 0, u64::MAX >> (64 - threads));
        let stack_bytes = field(4, 4) as usize + DYNAMIC_STACK_BYTES * (properties >> 11 & 1) as usize;
        self.stacks = vec![vec![GARBAGE; stack_bytes]; self.module.lanes];
        self.state = State::Running;
        self.jump(IMAGE + field(16, 8))
    }

    fn jump(&mut self, address: u64) -> Result<()> {
        self.next = *self.module.positions.get(&address.wrapping_sub(IMAGE)).context("a jump to no instruction")?;
        Ok(())
    }

    fn mask(&self, register: usize) -> Operand {
        Operand::new(Place::Scalar(register), self.module.lanes as u32)
    }

    fn lanes(&self, is_vector: bool) -> impl Iterator<Item = usize> + use<> {
        let mut active = if is_vector { self.registers.get(&self.mask(EXEC), 0) } else { 1 };
        std::iter::from_fn(move || {
            let lane = (active != 0).then(|| active.trailing_zeros() as usize);
            active &= active.wrapping_sub(1);
            lane
        })
    }

    fn compute(&mut self, compute: &Compute) {
        let flags_in = compute.flag_in.map_or(0, |register| self.registers.get(&self.mask(register), 0));
        let mut flags = 0;
        let indexed = |operand: Operand, half: usize| match operand.place {
            Place::Vector(_) => operand.after(self.registers.scalars[INDICES + half] as u8 as usize),
            _ => operand,
        };
        let [first, second, third] = compute.sources;
        let (sources, result) = ([indexed(first, 0), second, third], indexed(compute.result, 1));
        for lane in self.lanes(compute.is_vector) {
            let inputs = sources.map(|source| self.registers.get(&source, lane));
            let (value, flag) = (compute.formula)(inputs, flags_in >> lane & 1 == 1);
            self.registers.set(&result, lane, value);
            flags |= u64::from(flag) << lane;
        }
        if let Some(register) = compute.flag_out {
            self.registers.set(&self.mask(register), 0, flags);
        }
    }

    /// The address of each of the elements that a lane moves.
    fn addresses(&self, address: &Address, lane: usize, ty: Type, count: usize) -> impl Iterator<Item = u64> + use<> {
        let [first, second] = address.terms.map(|term| self.registers.get(&term, lane));
        let start = first.wrapping_add(second / address.divisor).wrapping_add(address.offset);
        let (window, gap) = (address.window, address.gap);
        (0..count).map(move |at| {
            let place =
                start.wrapping_add((at * ty.bytes()) as u64).wrapping_add(if 2 * at >= count { gap } else { 0 });
            if window == 0 { place } else { window + place % (1 << 32) }
        })
    }

    fn bytes<'s>(&'s mut self, spaces: &'s mut Spaces, address: u64, lane: usize, ty: Type) -> Result<&'s mut [u8]> {
        let memory: &mut [u8] = match address & !(WINDOW - 1) {
            SHARED => &mut spaces.shared,
            PRIVATE => &mut self.stacks[lane],
            ARGUMENTS => &mut spaces.arguments,
            IMAGE => &mut spaces.image,
            PACKET => &mut spaces.packet,
            _ => return spaces.global.bytes(address, ty.bytes()),
        };
        within(memory, address % WINDOW, ty.bytes())
    }

    fn take_turn(&mut self, spaces: &mut Spaces) -> Result<()> {
        let (module, mut branches) = (self.module, 0);
        while self.state == State::Running && branches < BRANCHES_IN_A_TURN {
            self.next += 1;
            match module.code.get(self.next - 1).context("the code has no end")? {
                Action::Compute(compute) => self.compute(compute),
                Action::Load(results, address, ty, is_vector) => {
                    for lane in self.lanes(*is_vector) {
                        for (place, result) in self.addresses(address, lane, *ty, results.len()).zip(results) {
                            let bits = read(self.bytes(spaces, place, lane, *ty)?);
                            self.registers.set(result, lane, ty.int(bits) as u64);
                        }
                    }
                }
                Action::Store(values, address, ty) => {
                    for lane in self.lanes(true) {
                        for (place, value) in self.addresses(address, lane, *ty, values.len()).zip(values) {
                            let bits = self.registers.get(value, lane);
                            write(self.bytes(spaces, place, lane, *ty)?, bits);
                        }
                    }
                }
                Action::Atomic([result, a, b], address, ty, formula) => {
                    for lane in self.lanes(true) {
                        let place = self.addresses(address, lane, *ty, 1).sum::<u64>();
                        ensure!(place.is_multiple_of(ty.bytes() as u64), "an atomic at {place:#x} is not aligned");
                        let (a, b) = (self.registers.get(a, lane), self.registers.get(b, lane));
                        let bytes = self.bytes(spaces, place, lane, *ty)?;
                        let old = read(bytes);
                        write(bytes, formula([old, a, b], false).0);
                        self.registers.set(result, lane, old);
                    }
                }
                Action::ReadLane(result, source, lane) => {
                    let lane = lane.map(|lane| self.registers.get(&lane, 0) as usize % module.lanes);
                    let value = self.registers.get(source, lane.or(self.lanes(true).next()).unwrap_or(0));
                    self.registers.set(result, 0, value);
                }
                Action::WriteLane(result, source, lane) => {
                    let (value, lane) = (self.registers.get(source, 0), self.registers.get(lane, 0));
                    self.registers.set(result, lane as usize % module.lanes, value);
                }
                Action::Permute(result, address, offset, source) => {
                    let mut sent = [0; 64];
                    self.lanes(true).for_each(|lane| sent[lane] = self.registers.get(source, lane));
                    for lane in self.lanes(true) {
                        let from = (self.registers.get(address, lane) + offset) as usize / 4 % module.lanes;
                        self.registers.set(result, lane, sent[from]);
                    }
                }
                Action::Branch(tested, is_zero, target) => {
                    if (self.registers.get(tested, 0) == 0) == *is_zero {
                        self.jump(self.registers.get(target, 0))?;
                        branches += 1;
                    }
                }
                Action::Barrier => self.state = State::AtBarrier,
                Action::Trap => bail!("a wave trapped"),
                Action::End => self.state = State::Done,
            }
        }
        Ok(())
    }
}
