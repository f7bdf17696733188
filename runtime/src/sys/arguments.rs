//! The one promise that every launch rests on.

use crate::device_id::DeviceId;
use crate::launch::Span;

/// An argument block that its maker has vouched for. Nothing can check one, as its slots are plain numbers.
pub struct Arguments<'a> {
    device: DeviceId,
    slots: &'a mut [u64],
    spans: &'a [Span],
}

impl<'a> Arguments<'a> {
    /// `spans` has the memory of each array that the kernel writes, or that is not the device's own, and may have
    /// that of others. The launch fills in the scratch and control slots.
    ///
    /// # Safety
    /// The result may be launched only with a program that the compiler made for slots of this meaning. Each address in
    /// them must lead to memory of `device`, or into a span, and that memory must outlive the call of the launch. The
    /// spans that say that they are written must be writable.
    #[inline]
    pub unsafe fn new(device: DeviceId, slots: &'a mut [u64], spans: &'a [Span]) -> Self {
        Self { device, slots, spans }
    }

    #[inline]
    pub(crate) fn device(&self) -> DeviceId {
        self.device
    }

    /// The same, for one more try at a launch.
    #[inline]
    pub(crate) fn reborrow(&mut self) -> Arguments<'_> {
        Arguments { device: self.device, slots: self.slots, spans: self.spans }
    }

    #[inline]
    pub(crate) fn into_parts(self) -> (&'a mut [u64], &'a [Span]) {
        (self.slots, self.spans)
    }
}
