use crate::call::CommandResult;
use crate::console::Console;
use crate::task::session::{self, Session};
use pawl_dialect::manuals::PBS_TMRSH;
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_host::account::Account;
use pawl_model::Dialect;
use pawl_model::id::same_host;
use pawl_shepherd::ADDRESSES;
use pawl_wire::channel::{Piece, Task, TaskCommand};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub fn run(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._+-".contains(byte) || !byte.is_ascii();
    let names_a_program = arguments.rest.first().is_some_and(|word| word.as_encoded_bytes().iter().all(is_plain));
    run_on_node(console, dialect, arguments, |_| {
        if names_a_program {
            TaskCommand::Program(arguments.rest.iter().map(session::bytes).collect())
        } else {
            TaskCommand::Line(session::bytes(arguments.rest.join(OsStr::new(" "))))
        }
    })
}

/// What MPI launchers are given in place of ssh. The words are a line for the shell, but for MPICH's.
pub fn run_for_launcher(console: &mut Console, dialect: Dialect, arguments: &Arguments) -> CommandResult {
    run_on_node(console, dialect, arguments, |node| {
        let mut words = arguments.rest.clone();
        // Hydra tells its proxies to call back by host name, which their node may not resolve.
        let position = words.iter().position(|word| word == "--control-port" || word == "--upstream-host");
        if let Some((word, own)) = position.and_then(|flag| words.get_mut(flag + 1)).zip(own_address_towards(node)) {
            let said = word.to_string_lossy().into_owned();
            let (host, port) = said.split_at(said.find(':').unwrap_or(said.len()));
            if same_host(host, &pawl_host::short_host_name()) {
                *word = format!("{own}{port}").into();
            }
        }
        // MPICH's ranks get the variables of its proxy, which a shell's start files would change.
        if words.iter().any(|word| word == "--control-port") {
            return TaskCommand::Program(words.iter().map(|word| session::bytes(unquoted(word))).collect());
        }
        TaskCommand::Line(session::bytes(words.join(OsStr::new(" "))))
    })
}

/// Hydra puts the path of its proxy in double quotes.
fn unquoted(word: &OsStr) -> &OsStr {
    let inner = word.as_bytes().strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    inner.map_or(word, OsStr::from_bytes)
}

/// This host's address on the route to a node. It is IPv4, since Hydra listens on nothing else. No packet is sent.
fn own_address_towards(node: &str) -> Option<IpAddr> {
    let listed =
        std::fs::read_to_string(Path::new(&std::env::var_os("PBS_NODEFILE")?).with_file_name(ADDRESSES)).ok()?;
    let lines = listed.lines().filter_map(|line| line.split_once(' '));
    lines.filter(|(name, _)| same_host(name, node)).find_map(|(_, address)| {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
        socket.connect((address.parse::<Ipv4Addr>().ok()?, 1)).ok()?;
        Some(socket.local_addr().ok()?.ip())
    })
}

fn run_on_node(
    console: &mut Console,
    dialect: Dialect,
    arguments: &Arguments,
    work: impl FnOnce(&str) -> TaskCommand,
) -> CommandResult {
    let failed = |why: String| Complaint::new(format!("pbs_tmrsh: {why}"), 255);
    let host =
        arguments.value("").filter(|_| !arguments.rest.is_empty()).ok_or_else(|| PBS_TMRSH.misuse(dialect, ""))?;
    let job = session::own_job().ok_or_else(|| failed("not executing under PBS".into()))?;
    if let Some(user) = arguments
        .value("l")
        .filter(|user| Account::by_name(user).ok().is_none_or(|account| account.uid != nix::unistd::geteuid()))
    {
        return Err(failed(format!("bad user \"{user}\"")));
    }
    // A node may have joined under a name other than its host's.
    let is_here = host == "localhost" || same_host(&host, &pawl_host::short_host_name());
    let node = if is_here { own_node().unwrap_or(host) } else { host };
    let task = Task { folder: std::env::current_dir().ok().map(session::bytes), ..session::inheriting(work(&node)) };
    // A launcher passes the user's signals to its ranks by itself, and they must not end this link.
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2]).map_err(|error| failed(error.to_string()))?;
    let session = Session::open(job, Some(node.into()), session::fresh_number().map_err(failed)?, task);
    let channel = session.channel.clone();
    std::thread::spawn(move || {
        for signal in signals.forever().filter(|signal| ![SIGUSR1, SIGUSR2].contains(signal)) {
            channel.send(Piece::Signal(signal));
        }
    });
    if arguments.has("n") {
        session.pass_input(std::io::empty());
    } else {
        session.pass_input(std::io::stdin());
    }
    console.status = session::shell_status(session.finish(None).map_err(failed)?);
    Ok(())
}

fn own_node() -> Option<String> {
    let nodes = std::fs::read_to_string(std::env::var_os("PBS_NODEFILE")?).ok()?;
    let by_name = nodes.lines().find(|node| same_host(node, &pawl_host::short_host_name()));
    by_name.or_else(|| nodes.lines().nth(std::env::var("PBS_VNODENUM").ok()?.parse().ok()?)).map(String::from)
}
