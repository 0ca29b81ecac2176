//! The BPF program by which version 2 decides on each use of a device. The numbers are those of linux/bpf.h.

use super::DevicePolicy;
use pawl_model::node::DeviceRule;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

const PROG_LOAD: i32 = 5;
const PROG_ATTACH: i32 = 8;
const TYPE_CGROUP_DEVICE: u32 = 15;
const ATTACH_CGROUP_DEVICE: u32 = 6;
/// The programs of the cgroups above go on counting.
const ALLOW_MULTI: u32 = 2;

const LOAD_WORD: u8 = 0x61;
const AND: u8 = 0x57;
const SHIFT_RIGHT: u8 = 0x77;
const SKIP_UNLESS_EQUAL: u8 = 0x55;
const SKIP_IF_ANY_BIT: u8 = 0x45;
const SET: u8 = 0xb7;
const EXIT: u8 = 0x95;

const VERDICT: u8 = 0;
const REQUEST: u8 = 1;
const KIND: u8 = 2;
const ACCESS: u8 = 3;
const MAJOR: u8 = 4;
const MINOR: u8 = 5;

#[repr(C)]
struct Instruction {
    code: u8,
    registers: u8,
    offset: i16,
    value: u32,
}

fn instruction(code: u8, target: u8, offset: i16, value: u32) -> Instruction {
    let source = if code == LOAD_WORD { REQUEST } else { 0 };
    Instruction {
        code,
        registers: if cfg!(target_endian = "little") { source << 4 | target } else { target << 4 | source },
        offset,
        value,
    }
}

fn conclude(allows: bool) -> [Instruction; 2] {
    [instruction(SET, VERDICT, 0, allows.into()), instruction(EXIT, 0, 0, 0)]
}

fn judge(rule: &DeviceRule, allows: bool) -> Vec<Instruction> {
    let withheld: u32 = [('m', 1), ('r', 2), ('w', 4)]
        .iter()
        .filter(|(letter, _)| !rule.access.contains(*letter))
        .map(|(_, bit)| bit)
        .sum();
    let tests = [
        Some((SKIP_UNLESS_EQUAL, KIND, if rule.is_block { 1 } else { 2 })),
        rule.major.map(|major| (SKIP_UNLESS_EQUAL, MAJOR, major)),
        rule.minor.map(|minor| (SKIP_UNLESS_EQUAL, MINOR, minor)),
        (withheld != 0).then_some((SKIP_IF_ANY_BIT, ACCESS, withheld)),
    ];
    let distances = (2..2 + tests.iter().flatten().count() as i16).rev();
    let tests = tests
        .into_iter()
        .flatten()
        .zip(distances)
        .map(|((code, register, value), rest)| instruction(code, register, rest, value));
    tests.chain(conclude(allows)).collect()
}

fn program(policy: &DevicePolicy) -> Vec<Instruction> {
    let loads = [(KIND, 0), (ACCESS, 0), (MAJOR, 4), (MINOR, 8)]
        .map(|(register, offset)| instruction(LOAD_WORD, register, offset, 0));
    let preamble =
        loads.into_iter().chain([instruction(AND, KIND, 0, 0xffff), instruction(SHIFT_RIGHT, ACCESS, 0, 16)]);
    let denials = policy.denied.iter().flat_map(|device| judge(&device.rule(), false));
    let grants = policy.allowed.iter().flatten().flat_map(|rule| judge(rule, true));
    preamble.chain(denials).chain(grants).chain(conclude(policy.allowed.is_none())).collect()
}

#[allow(unsafe_code)]
fn bpf<T>(command: i32, attributes: &T) -> io::Result<i32> {
    // SAFETY: the kernel only reads `attributes`, for its own size, and what that points to, which outlives the call.
    let result =
        unsafe { nix::libc::syscall(nix::libc::SYS_bpf, command, std::ptr::from_ref(attributes), size_of::<T>()) };
    Ok(nix::errno::Errno::result(result)? as i32)
}

#[allow(unsafe_code)]
fn load(policy: &DevicePolicy) -> io::Result<OwnedFd> {
    #[repr(C)]
    struct Load {
        kind: u32,
        count: u32,
        instructions: u64,
        licence: u64,
    }
    let program = program(policy);
    let load = Load {
        kind: TYPE_CGROUP_DEVICE,
        count: program.len() as u32,
        instructions: program.as_ptr() as u64,
        licence: c"MIT".as_ptr() as u64,
    };
    // SAFETY: the call returns a new descriptor, which nothing else owns.
    bpf(PROG_LOAD, &load).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

pub fn is_possible() -> bool {
    load(&DevicePolicy { denied: Vec::new(), allowed: None }).is_ok()
}

pub fn attach(folder: &Path, policy: &DevicePolicy) -> io::Result<()> {
    let attach = || {
        let cgroup = std::fs::File::open(folder)?;
        let program = load(policy)?;
        bpf(PROG_ATTACH, &[cgroup.as_raw_fd() as u32, program.as_raw_fd() as u32, ATTACH_CGROUP_DEVICE, ALLOW_MULTI])
            .map(drop)
    };
    attach().map_err(|error| super::explain("attach the device program".into(), error))
}
