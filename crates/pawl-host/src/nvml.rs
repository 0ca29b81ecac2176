//! The C interface of NVIDIA's management library, loaded at run time where there is one.
#![allow(unsafe_code)]

use libloading::Library;
use std::ffi::{CStr, c_int, c_uint, c_void};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

/// This keeps the driver in use for as long as it lives, so callers drop it soon.
pub struct Nvml(Library);

/// Calls `int NAME(ARGUMENTS)`, and gives None if the library lacks it or reports a failure.
macro_rules! call {
    ($nvml:expr, $name:expr $(, $argument:expr => $kind:ty)*) => {
        // SAFETY: each use gives the types that nvml.h has for the function, and pointers to live values of those.
        unsafe { $nvml.0.get::<unsafe extern "C" fn($($kind),*) -> c_int>($name).ok().map(|function| function($($argument),*)) }
            .filter(|status| *status == 0)
    };
}

impl Nvml {
    pub fn open() -> Option<Self> {
        // SAFETY: the library's initialisers only set up its own state.
        let nvml = Self(unsafe { Library::new("libnvidia-ml.so.1") }.ok()?);
        call!(nvml, "nvmlInit_v2").map(|_| nvml)
    }

    /// A GPU that does not answer is left out.
    pub fn gpus(&self) -> Vec<Handle> {
        let mut count = 0;
        call!(self, "nvmlDeviceGetCount_v2", &mut count => *mut c_uint);
        let handle = |index| {
            let mut found = Handle(std::ptr::null_mut());
            call!(self, "nvmlDeviceGetHandleByIndex_v2", index => c_uint, &mut found => *mut Handle).map(|_| found)
        };
        (0..count).filter_map(handle).collect()
    }

    /// None unless the GPU is in MIG mode.
    pub fn instances(&self, gpu: Handle) -> Option<Vec<Handle>> {
        let mut current = 0;
        let mut pending = 0;
        call!(self, "nvmlDeviceGetMigMode", gpu => Handle, &mut current => *mut c_uint, &mut pending => *mut c_uint)?;
        let handle = |index| {
            let mut found = Handle(std::ptr::null_mut());
            call!(self, "nvmlDeviceGetMigDeviceHandleByIndex", gpu => Handle, index => c_uint, &mut found => *mut Handle).map(|_| found)
        };
        if current != 1 {
            return None;
        }
        let count = self.number(gpu, "nvmlDeviceGetMaxMigDeviceCount").unwrap_or(0);
        Some((0..count).filter_map(handle).collect())
    }

    fn number(&self, gpu: Handle, function: &str) -> Option<u32> {
        let mut number = 0;
        call!(self, function, gpu => Handle, &mut number => *mut c_uint).map(|_| number)
    }

    fn text(&self, gpu: Handle, function: &str) -> Option<String> {
        let mut buffer = [0u8; 96];
        call!(self, function, gpu => Handle, buffer.as_mut_ptr() => *mut u8, 96 => c_uint)?;
        Some(CStr::from_bytes_until_nul(&buffer).ok()?.to_string_lossy().into())
    }

    pub fn name(&self, gpu: Handle) -> Option<String> {
        self.text(gpu, "nvmlDeviceGetName")
    }

    pub fn uuid(&self, gpu: Handle) -> Option<String> {
        self.text(gpu, "nvmlDeviceGetUUID")
    }

    pub fn minor(&self, gpu: Handle) -> Option<u32> {
        self.number(gpu, "nvmlDeviceGetMinorNumber")
    }

    /// The GPU instance and the compute instance.
    pub fn instance_ids(&self, instance: Handle) -> Option<(u32, u32)> {
        self.number(instance, "nvmlDeviceGetGpuInstanceId").zip(self.number(instance, "nvmlDeviceGetComputeInstanceId"))
    }

    /// Bytes in all, and in use.
    pub fn memory(&self, gpu: Handle) -> Option<(u64, u64)> {
        let mut total_free_used = [0u64; 3];
        call!(self, "nvmlDeviceGetMemoryInfo", gpu => Handle, &mut total_free_used => *mut [u64; 3])?;
        Some((total_free_used[0], total_free_used[2]))
    }

    pub fn busy_percent(&self, gpu: Handle) -> Option<u32> {
        let mut gpu_and_memory = [0; 2];
        call!(self, "nvmlDeviceGetUtilizationRates", gpu => Handle, &mut gpu_and_memory => *mut [c_uint; 2])
            .map(|_| gpu_and_memory[0])
    }

    /// As sysfs names it.
    pub fn pci_address(&self, gpu: Handle) -> Option<String> {
        // nvmlPciInfo_t: 16 bytes of text, the domain, bus and device, two more numbers, and 32 bytes of text.
        let mut info = [0; 17];
        call!(self, "nvmlDeviceGetPciInfo_v3", gpu => Handle, &mut info => *mut [c_uint; 17])?;
        Some(format!("{:04x}:{:02x}:{:02x}.0", info[4], info[5], info[6]))
    }
}

impl Drop for Nvml {
    fn drop(&mut self) {
        call!(self, "nvmlShutdown");
    }
}
