//! Reads what a device can do, and opens it with just those features that kernels use.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use qd_abi::Limits;
use qd_abi::gpu::{Features, Gpu, Isa};

use super::instance::{Instance, lists, unavailable};
use crate::error::Result;

/// Vulkan does not say how large a device is. This many threads fill a large one.
const RESIDENT_THREADS: u32 = 1 << 18;
/// A driver on the CPU gains nothing from more than a few blocks for each core.
const RESIDENT_THREADS_PER_CORE: u32 = 1 << 12;

pub struct Adapter {
    pub device: ash::Device,
    pub name: String,
    pub is_emulated: bool,
    pub gpu: Gpu,
    pub family: u32,
    pub layout: vk::PipelineLayout,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub largest_allocation: u64,
    /// Blocks of up to this many threads can be held to the subgroup size that the kernel was compiled for.
    pub largest_pinned_block: u32,
    /// Whether the driver can be told to leave no lane of a subgroup empty, which it is otherwise free to do.
    pub fills_subgroups: bool,
}

/// The widths whose flags are set.
fn widths<const N: usize>(flags: [(u32, vk::Bool32); N]) -> Vec<u32> {
    flags.into_iter().filter(|&(_, flag)| flag != vk::FALSE).map(|(bits, _)| bits).collect()
}

impl Adapter {
    pub fn open(metal: bool, ordinal: u32) -> Result<Self> {
        let Instance { handle, devices, .. } = Instance::get(metal)?;
        let Some((physical, properties)) = devices.get(ordinal as usize) else {
            return unavailable(format!("there is no device {ordinal}, as Vulkan lists {}", devices.len()));
        };
        Self::open_physical(handle, *physical, properties, metal)
            .or_else(|reason| unavailable(format!("{:?} {reason}", properties.device_name_as_c_str().unwrap_or(c""))))
    }

    /// `physical` is a device that `instance` listed.
    fn open_physical(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        properties: &vk::PhysicalDeviceProperties,
        metal: bool,
    ) -> Result<Self> {
        if properties.api_version < vk::API_VERSION_1_2 {
            return unavailable("lacks Vulkan 1.2");
        }
        // SAFETY: the device is the instance's.
        let available = unsafe { instance.enumerate_device_extension_properties(physical) }?;
        let mut extensions =
            vec![ext::shader_atomic_float::NAME, ext::subgroup_size_control::NAME, khr::portability_subset::NAME];
        extensions.retain(|name| lists(&available, name));

        let mut enabled = Enabled::default();
        let mut features = enabled.chain(&extensions);
        // SAFETY: the chain has the structures of Vulkan 1.2 and of listed extensions, each once.
        unsafe { instance.get_physical_device_features2(physical, &mut features) };
        let core = features.features;
        enabled.core = core;
        let mut enabled = enabled.wanted();
        if metal {
            // MoltenVK offers this, but Metal then refuses the shader.
            enabled.floats.shader_shared_float32_atomic_add = vk::FALSE;
        }

        let (mut v11, mut v12) =
            <(vk::PhysicalDeviceVulkan11Properties, vk::PhysicalDeviceVulkan12Properties)>::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
        if enabled.sizes.subgroup_size_control == vk::TRUE {
            all = all.push_next(&mut sizes);
        }
        // SAFETY: the chain has the structures of Vulkan 1.2, and that for sizes only if the device has the extension.
        unsafe { instance.get_physical_device_properties2(physical, &mut all) };

        // SAFETY: the device is the instance's.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let subgroup_ops = vk::SubgroupFeatureFlags::BALLOT | vk::SubgroupFeatureFlags::SHUFFLE;
        let needs = [
            (!metal || v12.driver_id == vk::DriverId::MOLTENVK, "a driver for Metal"),
            (family.is_some(), "a queue for computing"),
            (core.shader_int64 == vk::TRUE, "64-bit integers"),
            (enabled.v12.buffer_device_address == vk::TRUE, "device addresses"),
            (v11.subgroup_supported_operations.contains(subgroup_ops), "shuffles and ballots"),
            (v11.subgroup_size <= 64, "subgroups of at most 64 lanes"),
        ];
        if let Some((_, missing)) = needs.into_iter().find(|need| !need.0) {
            return unavailable(format!("lacks {missing}"));
        }
        let gpu = describe(properties, v11.subgroup_size, enabled.features(&v12));

        let family = family.unwrap_or_default() as u32;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let fills_subgroups = enabled.sizes.compute_full_subgroups == vk::TRUE;
        let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let mut features = enabled.chain(&extensions);
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        // SAFETY: the family, the extensions and the features are among those that the device reported.
        let device = unsafe { instance.create_device(physical, &info.push_next(&mut features), None) }?;
        let compute = vk::ShaderStageFlags::COMPUTE;
        let ranges = [vk::PushConstantRange::default().stage_flags(compute).size(8 * gpu.max_parameters)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let can_pin = sizes.required_subgroup_size_stages.contains(compute);
        // SAFETY: the range is a multiple of 4 within the device's limit. After a failure the device owns nothing.
        let layout =
            unsafe { device.create_pipeline_layout(&layout, None).inspect_err(|_| device.destroy_device(None)) }?;
        Ok(Self {
            layout,
            // SAFETY: the device is the instance's.
            memory: unsafe { instance.get_physical_device_memory_properties(physical) },
            largest_allocation: v11.max_memory_allocation_size,
            largest_pinned_block: sizes.max_compute_workgroup_subgroups.saturating_mul(v11.subgroup_size)
                * u32::from(can_pin),
            name: properties.device_name_as_c_str().unwrap_or(c"").to_string_lossy().into_owned(),
            is_emulated: is_emulated(properties),
            device,
            gpu,
            family,
            fills_subgroups,
        })
    }
}

fn is_emulated(properties: &vk::PhysicalDeviceProperties) -> bool {
    properties.device_type == vk::PhysicalDeviceType::CPU
}

fn describe(properties: &vk::PhysicalDeviceProperties, subgroup: u32, features: Features) -> Gpu {
    let (limits, cores) = (&properties.limits, std::thread::available_parallelism().map_or(1, usize::from) as u32);
    Gpu {
        isa: Isa::Spirv(features),
        limits: Limits {
            subgroup,
            block_dim: limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0]),
            shared_bytes: limits.max_compute_shared_memory_size,
            lockstep: true,
        },
        max_blocks: limits.max_compute_work_group_count[0],
        resident_threads: if is_emulated(properties) { cores * RESIDENT_THREADS_PER_CORE } else { RESIDENT_THREADS },
        max_parameters: limits.max_push_constants_size / 8,
    }
}

/// The structures in which Vulkan lists a device's features.
#[derive(Default)]
struct Enabled {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    floats: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    sizes: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
}

/// A structure with some of the members of another.
macro_rules! only {
    ($from:expr, $kind:ident: $($member:ident)*) => {
        vk::$kind { $($member: $from.$member,)* ..Default::default() }
    };
}

impl Enabled {
    /// Links the structures, which must not have been linked before.
    fn chain(&mut self, extensions: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'_> {
        let head = vk::PhysicalDeviceFeatures2::default().features(self.core);
        let mut chain = head.push_next(&mut self.v11).push_next(&mut self.v12);
        if extensions.contains(&ext::shader_atomic_float::NAME) {
            chain = chain.push_next(&mut self.floats);
        }
        if extensions.contains(&ext::subgroup_size_control::NAME) {
            chain = chain.push_next(&mut self.sizes);
        }
        chain
    }

    /// Those that kernels use. Others, such as checks of every access, would slow them down.
    fn wanted(&self) -> Self {
        Self {
            core: only!(self.core, PhysicalDeviceFeatures: shader_int16 shader_int64 shader_float64),
            v11: only!(self.v11, PhysicalDeviceVulkan11Features: storage_buffer16_bit_access),
            v12: only!(self.v12, PhysicalDeviceVulkan12Features: buffer_device_address shader_int8 shader_float16
                storage_buffer8_bit_access shader_buffer_int64_atomics shader_shared_int64_atomics),
            floats: only!(self.floats, PhysicalDeviceShaderAtomicFloatFeaturesEXT:
                shader_buffer_float32_atomic_add shader_buffer_float64_atomic_add
                shader_shared_float32_atomic_add shader_shared_float64_atomic_add),
            sizes: only!(self.sizes, PhysicalDeviceSubgroupSizeControlFeatures:
                subgroup_size_control compute_full_subgroups),
        }
    }

    fn features(&self, controls: &vk::PhysicalDeviceVulkan12Properties) -> Features {
        let Self { core, v11, v12, floats, .. } = self;
        let (bytes, halves) = (v12.storage_buffer8_bit_access, v11.storage_buffer16_bit_access);
        // Halves keep their denormals, so a width can be flushed only if the device can set it apart from them.
        let independence = controls.denorm_behavior_independence;
        let single_is_apart = u32::from(independence != vk::ShaderFloatControlsIndependence::NONE);
        let double_is_apart = u32::from(independence == vk::ShaderFloatControlsIndependence::ALL);
        Features {
            loads_when_idle: controls.driver_id == vk::DriverId::MESA_LLVMPIPE,
            narrow_ints: widths([(8, v12.shader_int8 & bytes), (16, core.shader_int16 & halves)]),
            other_floats: widths([(16, v12.shader_float16 & core.shader_int16 & halves), (64, core.shader_float64)]),
            int_atomics: [v12.shader_buffer_int64_atomics, v12.shader_shared_int64_atomics]
                .map(|wide| widths([(32, vk::TRUE), (64, wide)])),
            float_additions: [
                widths([(32, floats.shader_buffer_float32_atomic_add), (64, floats.shader_buffer_float64_atomic_add)]),
                widths([(32, floats.shader_shared_float32_atomic_add), (64, floats.shader_shared_float64_atomic_add)]),
            ],
            exact_specials: widths([
                (16, controls.shader_signed_zero_inf_nan_preserve_float16),
                (32, controls.shader_signed_zero_inf_nan_preserve_float32),
                (64, controls.shader_signed_zero_inf_nan_preserve_float64),
            ]),
            rounds_to_nearest: widths([
                (16, controls.shader_rounding_mode_rte_float16),
                (32, controls.shader_rounding_mode_rte_float32),
                (64, controls.shader_rounding_mode_rte_float64),
            ]),
            flushes_denormals: widths([
                (32, controls.shader_denorm_flush_to_zero_float32 & single_is_apart),
                (64, controls.shader_denorm_flush_to_zero_float64 & double_is_apart),
            ]),
        }
    }
}
