//! Which device something belongs to.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Cpu,
    Cuda,
    Amdgpu,
    Vulkan,
    Metal,
}

impl Backend {
    const ALL: [Self; 5] = [Self::Cpu, Self::Cuda, Self::Amdgpu, Self::Vulkan, Self::Metal];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Amdgpu => "amdgpu",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name)
    }
}

/// Devices with the same identity share their memory and their code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId {
    pub backend: Backend,
    /// The position in the list of devices that the back end's driver gives.
    pub ordinal: u32,
}

impl DeviceId {
    pub const CPU: Self = Self { backend: Backend::Cpu, ordinal: 0 };
}

impl fmt::Display for DeviceId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.backend.name(), self.ordinal)
    }
}
