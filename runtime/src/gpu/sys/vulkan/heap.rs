//! Device memory. Drivers allow few allocations and make them slowly, so small arrays share large buffers.

use std::collections::BTreeMap;

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Properties};
use range_alloc::RangeAllocator;

use super::adapter::Adapter;
use crate::error::{Error, Result};

const BLOCK_BYTES: u64 = 64 << 20;
/// Arrays start on a boundary of a GPU's memory transactions.
const ALIGNMENT: u64 = 256;

/// A buffer with memory of its own.
pub struct Buffer {
    adapter: &'static Adapter,
    pub handle: vk::Buffer,
    pub memory: vk::DeviceMemory,
}

impl Buffer {
    /// Its memory has the first of these sets of properties that the device offers.
    pub fn new(adapter: &'static Adapter, bytes: u64, choices: &[Properties]) -> Result<Self> {
        if bytes > adapter.largest_allocation {
            return Err(Error::TooLarge(adapter.largest_allocation));
        }
        let usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS;
        let (device, info) = (&adapter.device, vk::BufferCreateInfo::default().size(bytes).usage(usage));
        // SAFETY: the memory is of the size and of a type that the buffer asks for, and is bound once.
        unsafe {
            let mut buffer =
                Self { adapter, handle: device.create_buffer(&info, None)?, memory: vk::DeviceMemory::null() };
            let needs = device.get_buffer_memory_requirements(buffer.handle);
            let kinds = adapter.memory.memory_types_as_slice().iter().zip(0..);
            let kinds = kinds.filter(|(kind, number)| {
                needs.memory_type_bits >> number & 1 == 1
                    && adapter.memory.memory_heaps[kind.heap_index as usize].size >= needs.size
            });
            let suits = |&wanted| kinds.clone().find(|(kind, _)| kind.property_flags.contains(wanted));
            let (_, number) = choices.iter().find_map(suits).ok_or(Error::OutOfMemory)?;
            let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(number);
            buffer.memory = device.allocate_memory(&info.push_next(&mut flags), None)?;
            device.bind_buffer_memory(buffer.handle, buffer.memory, 0)?;
            Ok(buffer)
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the queue keeps a buffer until the commands that may use it have run.
        unsafe {
            self.adapter.device.destroy_buffer(self.handle, None);
            self.adapter.device.free_memory(self.memory, None);
        }
    }
}

struct Block {
    buffer: Buffer,
    offsets: RangeAllocator<u64>,
}

/// A range can be used again as soon as it is free, as every access to it goes through one queue.
pub struct Heap {
    adapter: &'static Adapter,
    /// By their addresses.
    blocks: BTreeMap<u64, Block>,
}

impl Heap {
    pub fn new(adapter: &'static Adapter) -> Self {
        Self { adapter, blocks: BTreeMap::new() }
    }

    /// The address of a free range in the buffers so far.
    pub fn take(&mut self, bytes: u64) -> Option<u64> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        self.blocks.iter_mut().find_map(|(start, block)| Some(start + block.offsets.allocate_range(bytes).ok()?.start))
    }

    /// Adds a buffer, and then takes a range.
    pub fn grow(&mut self, bytes: u64) -> Result<u64> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let size = if bytes > BLOCK_BYTES / 2 { bytes } else { BLOCK_BYTES };
        let buffer = Buffer::new(self.adapter, size, &[Properties::DEVICE_LOCAL])?;
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.handle);
        // SAFETY: the buffer was made to have an address.
        let start = unsafe { self.adapter.device.get_buffer_device_address(&info) };
        self.blocks.insert(start, Block { buffer, offsets: RangeAllocator::new(0..size) });
        Ok(self.take(bytes).expect("room in a new block"))
    }

    fn start_of(&self, address: u64) -> u64 {
        *self.blocks.range(..=address).next_back().expect("an address in the heap").0
    }

    /// Returns a buffer that is no longer needed. One block stays when it is empty, for the next small array.
    pub fn free(&mut self, address: u64, bytes: u64) -> Option<Buffer> {
        let start = self.start_of(address);
        let has_spare = self.blocks.values().any(|block| block.offsets.is_empty());
        let offsets = &mut self.blocks.get_mut(&start)?.offsets;
        offsets.free_range(address - start..address - start + bytes.next_multiple_of(ALIGNMENT));
        let goes = offsets.is_empty() && (has_spare || offsets.initial_range().end != BLOCK_BYTES);
        goes.then(|| self.blocks.remove(&start))?.map(|block| block.buffer)
    }

    /// The buffer that holds an address, and the offset in it.
    pub fn locate(&self, address: u64) -> (vk::Buffer, u64) {
        let start = self.start_of(address);
        (self.blocks[&start].buffer.handle, address - start)
    }
}
