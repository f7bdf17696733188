//! Loads Vulkan, and lists its devices.

use std::ffi::CStr;
use std::sync::Mutex;

use ash::{khr, vk};

use crate::error::{Error, Result};
use crate::lock::lock;

/// Once made, it lasts as long as the process, so that an ordinal always means the same device.
pub struct Instance {
    pub handle: ash::Instance,
    /// By ordinal.
    pub devices: Vec<(vk::PhysicalDevice, vk::PhysicalDeviceProperties)>,
    _library: ash::Entry,
}

impl Instance {
    pub fn get(metal: bool) -> Result<&'static Self> {
        static MADE: Mutex<Option<&Instance>> = Mutex::new(None);
        if metal && !cfg!(target_os = "macos") {
            return unavailable("Metal needs macOS");
        }
        let mut made = lock(&MADE);
        match *made {
            Some(instance) => Ok(instance),
            None => Ok(*made.insert(Box::leak(Box::new(Self::new()?)))),
        }
    }

    fn new() -> Result<Self> {
        let library = load_library()?;
        let handle = create_instance(&library)?;
        // SAFETY: the instance is live, and is asked only about the devices that it lists.
        let devices: Vec<_> = unsafe {
            let listed = handle.enumerate_physical_devices().unwrap_or_default();
            listed.into_iter().map(|device| (device, handle.get_physical_device_properties(device))).collect()
        };
        if devices.is_empty() {
            // SAFETY: the instance owns nothing, and is not used again.
            unsafe { handle.destroy_instance(None) };
            return unavailable("Vulkan lists no device");
        }
        Ok(Self { handle, devices, _library: library })
    }
}

/// The devices to try when none is asked for, best first, or the one whose ordinal is in `QD_VISIBLE_DEVICE`.
pub fn ordinals_by_preference(metal: bool) -> Result<Vec<u32>> {
    use vk::PhysicalDeviceType as Kind;
    let devices = &Instance::get(metal)?.devices;
    let mut ordinals: Vec<_> = (0..devices.len() as u32).collect();
    if let Some(wanted) = std::env::var("QD_VISIBLE_DEVICE").ok().filter(|wanted| !wanted.is_empty()) {
        return match wanted.parse() {
            Ok(ordinal) if ordinals.contains(&ordinal) => Ok(vec![ordinal]),
            _ => unavailable(format!("QD_VISIBLE_DEVICE is {wanted}, and there are {} devices", devices.len())),
        };
    }
    ordinals.sort_by_key(|&ordinal| match devices[ordinal as usize].1.device_type {
        Kind::DISCRETE_GPU => 0,
        Kind::INTEGRATED_GPU => 1,
        Kind::VIRTUAL_GPU => 2,
        _ => 3,
    });
    Ok(ordinals)
}

pub fn unavailable<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Driver(reason.into()))
}

fn load_library() -> Result<ash::Entry> {
    // SAFETY: the system's Vulkan loader is trusted, and the instance keeps it loaded while its functions are in use.
    let loaded = unsafe { ash::Entry::load() };
    // SAFETY: the same holds for MoltenVK.
    let loaded = loaded.or_else(|error| unsafe { ash::Entry::load_from("libMoltenVK.dylib") }.or(Err(error)));
    loaded.or_else(|error| unavailable(format!("cannot load the Vulkan library: {error}")))
}

pub fn lists(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

fn create_instance(library: &ash::Entry) -> Result<ash::Instance> {
    let application = vk::ApplicationInfo::default().engine_name(c"quadrants").api_version(vk::API_VERSION_1_2);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    // Without this the loader hides MoltenVK.
    let portability = [khr::portability_enumeration::NAME.as_ptr()];
    // SAFETY: with no layer named, it has no preconditions.
    if lists(&unsafe { library.enumerate_instance_extension_properties(None) }?, khr::portability_enumeration::NAME) {
        info = info.enabled_extension_names(&portability).flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
    }
    // SAFETY: `info` borrows what it points to, and names only an extension that the loader lists.
    unsafe { library.create_instance(&info, None) }
        .or_else(|code| unavailable(format!("no Vulkan driver: VK_{code:?}")))
}
