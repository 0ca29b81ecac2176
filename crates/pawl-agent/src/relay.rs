//! Passing the commands of this node's users to the server, with the kernel's word for who they are.

use pawl_host::account::Account;
use pawl_host::home::Home;
use pawl_host::quota::Quota;
use pawl_model::Name;
use pawl_wire::Role;
use std::time::Duration;
use tokio::net::{UnixListener, UnixStream};

pub async fn serve(listener: UnixListener, home: Home, node: Name) {
    let quota = Quota::for_open_files(2);
    loop {
        match listener.accept().await {
            Ok((user, _)) => drop(tokio::spawn(relay(user, home.clone(), node.clone(), quota.clone()))),
            // Out of descriptors, most likely; some will come free.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn relay(mut stream: UnixStream, home: Home, node: Name, quota: Quota) -> anyhow::Result<()> {
    let uid = stream.peer_cred()?.uid();
    let Some(_place) = quota.take(uid) else { return Ok(()) };
    let user = tokio::task::spawn_blocking(move || Account::by_uid(uid)).await??.name;
    let mut server = crate::link::dial(&home, Role::Relay { node, user }).await?;
    tokio::io::copy_bidirectional(&mut stream, &mut server).await?;
    Ok(())
}
