//! This machine's addresses.

use nix::net::if_::InterfaceFlags;
use std::net::{IpAddr, SocketAddr};

/// Where other hosts might find a listener that is bound to `bound`.
pub fn addresses(bound: IpAddr) -> Vec<IpAddr> {
    if !bound.is_unspecified() {
        return vec![bound];
    }
    let interfaces = nix::ifaddrs::getifaddrs()
        .into_iter()
        .flatten()
        .filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP));
    let found = interfaces.filter_map(|interface| {
        let address = interface.address?;
        let six =
            address.as_sockaddr_in6().map(|six| six.ip()).filter(|six| bound.is_ipv6() && !six.is_unicast_link_local());
        address.as_sockaddr_in().map(|four| IpAddr::from(four.ip())).or(six.map(IpAddr::from))
    });
    let mut found: Vec<IpAddr> = found.filter(|address| !address.is_loopback()).collect();
    found.sort_by_key(IpAddr::is_ipv6);
    found.truncate(16);
    found
}

/// What connections from one host are counted under. An IPv6 host can have a whole /64 to itself.
pub fn origin(address: IpAddr) -> u128 {
    match address.to_canonical() {
        IpAddr::V4(four) => four.to_bits().into(),
        IpAddr::V6(six) => six.to_bits() >> 64 << 64,
    }
}

/// Adds `port` to a host or an address of either family, unless it has one.
pub fn with_port(host: &str, port: u16) -> String {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => SocketAddr::new(address, port).to_string(),
        Err(_) if host.contains(':') => host.into(),
        Err(_) => format!("{host}:{port}"),
    }
}
