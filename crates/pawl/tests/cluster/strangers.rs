//! What the daemons' ports give to those who hold no key, the wrong key, or the wrong ticket.

use crate::site::{AWAIT_GO, Site};
use pawl_model::access::Identity;
use pawl_model::id::JobId;
use pawl_model::job::RunId;
use pawl_model::message::Reply;
use pawl_wire::agent::{CallResult, Certificate, Enrolment, JobCall, PeerRequest};
use pawl_wire::keys::{self, Purpose, SecretKey};
use pawl_wire::tls::{self, Credentials};
use pawl_wire::{Greeting, Hello, Role, frame};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

/// A head on loopback, and a submit host that has joined it.
struct Network {
    site: Site,
    port: u16,
}

impl Network {
    fn up() -> Self {
        let site = Site::empty();
        // Below the ports that the kernel hands out, so that none is taken before the daemons have it.
        let are_free = |first: &u16| (0..3).all(|next| TcpListener::bind(("127.0.0.1", first + next)).is_ok());
        let port = std::iter::repeat_with(|| fastrand::u16(20_000..30_000)).find(are_free).unwrap();
        site.sh(&format!("pawl up --detach --name head --node head:ncpus=4 --listen 127.0.0.1:{port}"));
        site.sh(&format!("$(pawl token --role submit) --home login --name login --listen 127.0.0.1:{}", port + 2));
        Self { site, port }
    }

    fn member(&self) -> (SecretKey, Arc<ClientConfig>) {
        let folder = self.site.path("login/nodes/login/mom_priv");
        let key = SecretKey::kept_in(&folder.join("host.key")).unwrap();
        let held: Vec<Certificate> = frame::read_all(&std::fs::read(folder.join("host.certificate")).unwrap());
        let config = Credentials::new(key.der(), &held[0].chain).unwrap().client;
        (key, config)
    }

    fn authority(&self) -> SecretKey {
        let store = pawl_store::Store::open_to_read(&pawl_store::Place::File(self.site.home.database())).unwrap();
        SecretKey::from_der(&store.note::<serde_bytes::ByteBuf>(pawl_store::Note::Authority).unwrap().unwrap()).unwrap()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.site.attempt("pawl down --home login");
    }
}

fn dial(port: u16, config: &Arc<ClientConfig>) -> impl Read + Write + use<> {
    let connection = ClientConnection::new(config.clone(), tls::name(tls::HOST)).unwrap();
    StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", port)).unwrap())
}

fn certified(key: &SecretKey, authority: &SecretKey, expires: Option<i64>) -> Arc<ClientConfig> {
    Credentials::new(key.der(), &authority.certify(key.public(), tls::HOST, expires).unwrap()).unwrap().client
}

#[test]
fn the_server_serves_only_a_current_key_of_its_own_and_names_the_host_by_that() {
    let network = Network::up();
    let (member_key, member) = network.member();
    let stranger = SecretKey::fresh().unwrap();
    let outsiders = [
        tls::keyless().unwrap(),
        certified(&stranger, &stranger, None),
        certified(&stranger, &network.authority(), None),
        certified(&member_key, &network.authority(), Some(1)),
    ];
    let user = pawl_host::account::Account::by_uid(nix::unistd::geteuid().as_raw()).unwrap().name.into();
    let roles = [
        Role::Command,
        Role::Relay(Identity { user, host: "head".into(), groups: Vec::new(), is_root: false }),
        Role::Agent { node: "head".into(), machine: None },
        Role::Munge("MUNGE:forged:".into()),
        Role::Job(JobCall::Probe),
        Role::Peer,
    ];
    for role in roles {
        // With no catch-all, a new role does not compile until it is given its answer.
        let serves_members = match role {
            Role::Agent { .. } | Role::Relay(_) => true,
            Role::Command | Role::Munge(_) | Role::Job(_) | Role::Peer | Role::Applicant { .. } => false,
        };
        let host_for = |config| {
            let mut link = dial(network.port, config);
            frame::write(&mut link, &Hello::new(role.clone())).unwrap();
            frame::read::<Greeting>(&mut link, frame::ANY).unwrap().ok().map(|welcome| welcome.host)
        };
        assert_eq!(outsiders.each_ref().map(host_for), [None, None, None, None], "{role:?}");
        assert_eq!(host_for(&member), serves_members.then(|| "login".into()), "{role:?}");
    }
    let mut link = dial(network.port, &outsiders[1]);
    frame::write(&mut link, &Hello::new(Role::Applicant { name: "login".into(), token: None })).unwrap();
    assert!(matches!(frame::read::<Enrolment>(&mut link, frame::ANY), Ok(Ok(None))));
}

#[test]
fn replies_long_frames_and_silence_get_nothing_and_delay_nobody() {
    let network = Network::up();
    for port in [network.port, network.port + 1] {
        let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
        // Of the long frame only its length is sent, so an answer shows that nothing more was awaited.
        for bytes in [frame::encode(&Reply::DONE).unwrap(), (frame::MEDIUM as u32 + 1).to_be_bytes().into()] {
            for config in [tls::keyless().unwrap(), network.member().1] {
                let mut link = dial(port, &config);
                let _ = link.write_all(&bytes).and_then(|()| link.flush());
                assert!(!matches!(link.read(&mut [0]), Ok(1)));
            }
        }
        assert_eq!(network.site.sh("PBS_HOME=$PWD/login pawl qstat -B | wc -l"), "3");
    }
}

#[test]
fn a_ticket_is_good_only_whole_and_for_its_own_job_purpose_holder_and_time() {
    let network = Network::up();
    let site = &network.site;
    let (key, member) = network.member();
    let authority = network.authority();
    let job = site.submit("-o out", &format!("echo up; {AWAIT_GO}"));
    site.await_file("out");
    let run = RunId { job: JobId::whole(1), attempt: 1 };
    let ticket = |run, purpose, holder| keys::ticket(authority.secret_of(run), purpose, holder).0.to_vec();
    let is_admitted = |config: &Arc<ClientConfig>, peer_request: PeerRequest| {
        let mut link = dial(network.port + 1, config);
        let answer =
            frame::write(&mut link, &peer_request).and_then(|()| frame::read::<CallResult>(&mut link, frame::ANY));
        matches!(answer, Ok(Ok(())))
    };
    let task = |ticket: &[u8]| PeerRequest::Task { run, task: 7, ticket: ticket.to_vec().into() };
    let good = ticket(run, Purpose::Task, key.public());
    let stranger = SecretKey::fresh().unwrap();
    let bad = [
        Vec::new(),
        good[..31].to_vec(),
        [&good[..], &[0]].concat(),
        [&good[..31], &[!good[31]]].concat(),
        ticket(RunId { job: JobId::whole(2), ..run }, Purpose::Task, key.public()),
        ticket(RunId { attempt: 2, ..run }, Purpose::Task, key.public()),
        ticket(run, Purpose::Logs, key.public()),
        ticket(run, Purpose::Task, stranger.public()),
    ];
    bad.iter().for_each(|ticket| assert!(!is_admitted(&member, task(ticket)), "{ticket:?}"));
    assert!(!is_admitted(&certified(&stranger, &stranger, None), task(&bad[7])));
    assert!(!is_admitted(&member, PeerRequest::Files(run)));
    assert!(!is_admitted(&member, PeerRequest::Relay("127.0.0.1".into())));
    assert!(is_admitted(&member, task(&good)));
    site.sh("touch go");
    site.await_state(&job, "F");
    assert!(!is_admitted(&member, task(&good)));
}
