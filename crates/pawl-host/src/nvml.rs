//! The C interface of NVIDIA's management library, loaded at run time where there is one.
//!
//! `nvml-wrapper` 0.13 would not spare us these calls. It has none for a MIG instance's ids or for remapped rows, reads
//! memory only through a function that older drivers lack, and brings a second version of `libloading`.
#![allow(unsafe_code)]

use libloading::Library;
use std::ffi::{CStr, c_int, c_uint, c_void};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

/// Any call can hang while the driver does. The process holds the cards, so that none can be reset, until it exits.
pub struct Nvml(Library);

/// An `nvmlReturn_t` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NvmlError(c_int);

impl NvmlError {
    pub const NO_PERMISSION: Self = Self(4);
    const INSUFFICIENT_POWER: Self = Self(8);
    const DRIVER_NOT_LOADED: Self = Self(9);
    const IRQ_ISSUE: Self = Self(11);
    pub const LIBRARY_NOT_FOUND: Self = Self(12);
    const FUNCTION_NOT_FOUND: Self = Self(13);
    const GPU_IS_LOST: Self = Self(15);
    const RESET_REQUIRED: Self = Self(16);
    const LIB_RM_VERSION_MISMATCH: Self = Self(18);
    pub const UNKNOWN: Self = Self(999);

    /// Whether it says that the card cannot be used, and not just that it has no answer to one question.
    pub fn is_fault(self) -> bool {
        [Self::INSUFFICIENT_POWER, Self::IRQ_ISSUE, Self::GPU_IS_LOST, Self::RESET_REQUIRED].contains(&self)
    }
}

impl std::fmt::Display for NvmlError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match *self {
            Self::NO_PERMISSION => "the agent may not open the driver (NO_PERMISSION)",
            Self::INSUFFICIENT_POWER => "too little power (INSUFFICIENT_POWER)",
            Self::DRIVER_NOT_LOADED => "the driver is not loaded (DRIVER_NOT_LOADED)",
            Self::IRQ_ISSUE => "interrupts fail (IRQ_ISSUE)",
            Self::LIBRARY_NOT_FOUND => "libnvidia-ml.so.1 cannot be loaded",
            Self::FUNCTION_NOT_FOUND => "libnvidia-ml.so.1 is too old (FUNCTION_NOT_FOUND)",
            Self::GPU_IS_LOST => "lost from the bus (GPU_IS_LOST)",
            Self::RESET_REQUIRED => "a reset is needed (RESET_REQUIRED)",
            Self::LIB_RM_VERSION_MISMATCH => "the driver and its library differ in version (LIB_RM_VERSION_MISMATCH)",
            Self(code) => return write!(out, "NVML fails with error {code}"),
        })
    }
}

type Answer<T> = Result<T, NvmlError>;

pub struct Memory {
    pub total: u64,
    pub used: u64,
}

pub struct InstanceIds {
    pub gpu: u32,
    pub compute: u32,
}

/// Calls `int NAME(ARGUMENTS)`.
macro_rules! call {
    ($nvml:expr, $name:expr $(, $argument:expr => $kind:ty)*) => {{
        // SAFETY: each use gives the types that nvml.h has for the function, and pointers to live values of those.
        let status = unsafe { $nvml.0.get::<unsafe extern "C" fn($($kind),*) -> c_int>($name).map(|function| function($($argument),*)) };
        match status {
            Ok(0) => Ok(()),
            Ok(code) => Err(NvmlError(code)),
            Err(_) => Err(NvmlError::FUNCTION_NOT_FOUND),
        }
    }};
}

impl Nvml {
    pub fn open() -> Answer<Self> {
        // SAFETY: the library's initialisers only set up its own state.
        let library = unsafe { Library::new("libnvidia-ml.so.1") };
        let nvml = Self(library.map_err(|_| NvmlError::LIBRARY_NOT_FOUND)?);
        call!(nvml, "nvmlInit_v2")?;
        Ok(nvml)
    }

    /// Each card that the driver counts, or why it does not answer.
    pub fn cards(&self) -> Answer<Vec<Answer<Handle>>> {
        let mut count = 0;
        call!(self, "nvmlDeviceGetCount_v2", &mut count => *mut c_uint)?;
        let handle = |index| {
            let mut found = Handle(std::ptr::null_mut());
            call!(self, "nvmlDeviceGetHandleByIndex_v2", index => c_uint, &mut found => *mut Handle).map(|()| found)
        };
        Ok((0..count).map(handle).collect())
    }

    pub fn is_in_mig_mode(&self, card: Handle) -> Answer<bool> {
        let mut current = 0;
        let mut pending = 0;
        call!(self, "nvmlDeviceGetMigMode", card => Handle, &mut current => *mut c_uint, &mut pending => *mut c_uint)?;
        Ok(current == 1)
    }

    /// One answer for each place that a MIG instance could have.
    pub fn instances(&self, card: Handle) -> Answer<Vec<Answer<Handle>>> {
        let handle = |index| {
            let mut found = Handle(std::ptr::null_mut());
            call!(self, "nvmlDeviceGetMigDeviceHandleByIndex", card => Handle, index => c_uint, &mut found => *mut Handle)
                .map(|()| found)
        };
        Ok((0..self.number(card, "nvmlDeviceGetMaxMigDeviceCount")?).map(handle).collect())
    }

    fn number(&self, gpu: Handle, function: &str) -> Answer<u32> {
        let mut number = 0;
        call!(self, function, gpu => Handle, &mut number => *mut c_uint).map(|()| number)
    }

    fn text(&self, gpu: Handle, function: &str) -> Answer<String> {
        let mut buffer = [0u8; 96];
        call!(self, function, gpu => Handle, buffer.as_mut_ptr() => *mut u8, 96 => c_uint)?;
        Ok(CStr::from_bytes_until_nul(&buffer).map_err(|_| NvmlError::UNKNOWN)?.to_string_lossy().into())
    }

    pub fn name(&self, gpu: Handle) -> Answer<String> {
        self.text(gpu, "nvmlDeviceGetName")
    }

    pub fn uuid(&self, gpu: Handle) -> Answer<String> {
        self.text(gpu, "nvmlDeviceGetUUID")
    }

    pub fn minor(&self, card: Handle) -> Answer<u32> {
        self.number(card, "nvmlDeviceGetMinorNumber")
    }

    pub fn instance_ids(&self, instance: Handle) -> Answer<InstanceIds> {
        Ok(InstanceIds {
            gpu: self.number(instance, "nvmlDeviceGetGpuInstanceId")?,
            compute: self.number(instance, "nvmlDeviceGetComputeInstanceId")?,
        })
    }

    /// In bytes.
    pub fn memory(&self, gpu: Handle) -> Answer<Memory> {
        let mut total_free_used = [0u64; 3];
        call!(self, "nvmlDeviceGetMemoryInfo", gpu => Handle, &mut total_free_used => *mut [u64; 3])?;
        Ok(Memory { total: total_free_used[0], used: total_free_used[2] })
    }

    pub fn busy_percent(&self, gpu: Handle) -> Answer<u32> {
        let mut gpu_and_memory = [0; 2];
        call!(self, "nvmlDeviceGetUtilizationRates", gpu => Handle, &mut gpu_and_memory => *mut [c_uint; 2])?;
        Ok(gpu_and_memory[0])
    }

    /// Whether a bad row of memory could not be replaced. Cards before Ampere have no answer.
    pub fn has_failed_remapping(&self, card: Handle) -> Answer<bool> {
        let mut correctable = 0;
        let mut uncorrectable = 0;
        let mut is_pending = 0;
        let mut has_failed = 0;
        call!(
            self, "nvmlDeviceGetRemappedRows", card => Handle, &mut correctable => *mut c_uint,
            &mut uncorrectable => *mut c_uint, &mut is_pending => *mut c_uint, &mut has_failed => *mut c_uint
        )?;
        Ok(has_failed != 0)
    }

    /// Whether bad pages of memory are still in use. Only cards before Ampere have an answer.
    pub fn has_pages_to_retire(&self, card: Handle) -> Answer<bool> {
        Ok(self.number(card, "nvmlDeviceGetRetiredPagesPendingStatus")? != 0)
    }

    /// As sysfs names it.
    pub fn pci_address(&self, card: Handle) -> Answer<String> {
        // nvmlPciInfo_t: 16 bytes of text, the domain, bus and device, two more numbers, and 32 bytes of text.
        let mut info = [0; 17];
        call!(self, "nvmlDeviceGetPciInfo_v3", card => Handle, &mut info => *mut [c_uint; 17])?;
        Ok(format!("{:04x}:{:02x}:{:02x}.0", info[4], info[5], info[6]))
    }
}
