//! The connection to the server, made again whenever it breaks.

use crate::Event;
use pawl_host::home::Home;
use pawl_model::Name;
use pawl_wire::{Greeting, Hello, Role, frame};
use std::io;
use std::path::Path;
use std::time::Duration;
use tokio::net::UnixStream;
use tokio::sync::mpsc::UnboundedSender;

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream = pawl_host::socket::connect(path)?;
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

/// Orders are taken only from the account that runs this agent.
pub async fn dial(home: &Home, role: Role) -> io::Result<UnixStream> {
    let mut stream = connect(&home.socket())?;
    if stream.peer_cred()?.uid() != nix::unistd::geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the server's socket belongs to another account"));
    }
    frame::send(&mut stream, &Hello::new(role)).await?;
    Ok(stream)
}

pub async fn keep(home: Home, node: Name, events: UnboundedSender<Event>) {
    loop {
        let pause = match converse(&home, &node, &events).await {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let _ = events.send(Event::Refused(error.to_string()));
                Duration::from_secs(30)
            }
            _ => Duration::from_millis(50),
        };
        tokio::time::sleep(pause).await;
    }
}

async fn converse(home: &Home, node: &Name, events: &UnboundedSender<Event>) -> io::Result<()> {
    let (reader, writer) = dial(home, Role::Agent { node: node.clone() }).await?.into_split();
    let mut reader = tokio::io::BufReader::new(reader);
    let greeting: Greeting = frame::receive(&mut reader, frame::ANY).await?;
    greeting.map_err(|fault| io::Error::new(io::ErrorKind::PermissionDenied, fault))?;
    let _ = events.send(Event::Connected(frame::spawn_sender(writer)));
    while let Ok(order) = frame::receive(&mut reader, frame::ANY).await {
        let _ = events.send(Event::Order(order));
    }
    let _ = events.send(Event::Disconnected);
    Ok(())
}
