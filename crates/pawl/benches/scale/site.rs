//! A real server, with stand-in agents and users that speak its real protocols.

use anyhow::{Context, bail, ensure};
use pawl_host::home::Home;
use pawl_model::access::Identity;
use pawl_model::attribute::Edit;
use pawl_model::job::{Ending, Outcome, Payload, Process, Program, RunId};
use pawl_model::message::{Command, Control, Order, Reply, Report, Request, Submission, Token};
use pawl_model::node::{Contact, HostFacts, Key};
use pawl_model::value::{Resources, Size, Value};
use pawl_wire::agent::{Enrolment, HEARTBEAT, ToAgent, ToServer};
use pawl_wire::keys::SecretKey;
use pawl_wire::tls::{self, Credentials};
use pawl_wire::{Greeting, Hello, Role, frame, net};
use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::{mpsc::UnboundedSender, watch};
use tokio::task::JoinSet;

/// What the stand-ins have seen, all together.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub accepted: u64,
    pub started: u64,
    pub recorded: u64,
}

#[derive(Default)]
struct Floor {
    /// Scripts run until they are told to end, and not for no time at all.
    jobs_stay: bool,
    runs: HashMap<usize, Vec<(RunId, bool)>>,
    links: BTreeMap<usize, UnboundedSender<ToServer>>,
}

#[derive(Clone, Copy)]
pub struct NodeSize {
    pub cpus: u64,
    pub gigabytes: u64,
    pub gpus: u64,
}

pub struct Site {
    pub home: Home,
    _folder: tempfile::TempDir,
    address: SocketAddr,
    floor: Arc<Mutex<Floor>>,
    counts: watch::Sender<Counts>,
    agents: JoinSet<()>,
}

pub fn cpu_seconds(process: &procfs::process::Process) -> anyhow::Result<f64> {
    let stat = process.stat()?;
    Ok((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
}

fn report(report: Report) -> ToServer {
    ToServer::Report(Box::new(report))
}

fn end(run: RunId) -> ToServer {
    report(Report::Ended(run, Ending::bare(Outcome::Exited(0))))
}

#[derive(Clone)]
struct Agent {
    number: usize,
    size: Resources,
    address: SocketAddr,
    floor: Arc<Mutex<Floor>>,
    counts: watch::Sender<Counts>,
}

impl Agent {
    /// Each has an address of its own, as a node would.
    async fn dial(&self, credentials: &Credentials, authority: Key, role: Role) -> anyhow::Result<net::Stream> {
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::from(0x7f01_0000 + self.number as u32), 0).into())?;
        let (mut stream, ()) = net::secure(net::tune(socket.connect(self.address).await?)?, credentials, |proof| {
            proof.require(authority, tls::SERVER)
        })
        .await?;
        frame::send(&mut stream, &Hello::new(role)).await?;
        Ok(stream)
    }

    async fn enrol(&self, authority: Key, token: String) -> anyhow::Result<(Key, Credentials)> {
        let key = SecretKey::fresh()?;
        let role = Role::Applicant { name: format!("n{}", self.number).into(), token: Some(token) };
        let mut stream = self.dial(&Credentials::new(key.der(), &key.self_signed()?)?, authority, role).await?;
        let (_, certificate) =
            frame::receive::<Enrolment>(&mut stream, frame::MEDIUM).await??.context("no certificate came")?;
        Ok((key.public(), Credentials::new(key.der(), &certificate.chain)?))
    }

    fn obey(&self, order: Order, link: &UnboundedSender<ToServer>) -> anyhow::Result<()> {
        let mut floor = self.floor.lock().unwrap();
        let jobs_stay = floor.jobs_stay;
        let runs = floor.runs.entry(self.number).or_default();
        match order {
            Order::Accepted => self.counts.send_modify(|counts| counts.accepted += 1),
            Order::Start(launch) if !runs.iter().any(|(run, _)| *run == launch.run) => {
                let is_first = launch.position == 0;
                self.counts.send_modify(|counts| counts.started += u64::from(is_first));
                link.send(report(Report::Started(launch.run, Process::default())))?;
                if jobs_stay || !is_first { runs.push((launch.run, is_first)) } else { link.send(end(launch.run))? }
            }
            Order::Control(id, Control::Stop { .. }) => {
                for _ in runs.extract_if(.., |(run, _)| *run == id) {
                    link.send(end(id))?;
                }
            }
            Order::Forget(_) => self.counts.send_modify(|counts| counts.recorded += 1),
            _ => {}
        }
        Ok(())
    }

    async fn converse(&self, key: Key, credentials: &Credentials, authority: Key) -> anyhow::Result<()> {
        let mut stream =
            self.dial(credentials, authority, Role::Agent { machine: None, node: Default::default() }).await?;
        frame::receive::<Greeting>(&mut stream, frame::ANY).await??;
        let (reader, writer) = tokio::io::split(stream);
        let mut reader = BufReader::new(reader);
        let link = frame::spawn_sender(writer);
        let runs =
            self.floor.lock().unwrap().runs.get(&self.number).into_iter().flatten().map(|(run, _)| *run).collect();
        let facts = HostFacts { resources: self.size.clone(), ..HostFacts::default() };
        link.send(report(Report::Present {
            facts,
            contact: Contact { key, ..Contact::default() },
            is_local: false,
            runs,
            released: Vec::new(),
            enrol: true,
        }))?;
        self.floor.lock().unwrap().links.insert(self.number, link.clone());
        let beat = async {
            loop {
                link.send(report(Report::Heartbeat(Default::default())))?;
                tokio::time::sleep(HEARTBEAT).await;
            }
        };
        let listen = async {
            loop {
                if let ToAgent::Order(order) = frame::receive(&mut reader, frame::ANY).await? {
                    self.obey(order, &link)?;
                }
            }
        };
        tokio::select! { ended = beat => ended, ended = listen => ended }
    }

    /// With the pauses of a real agent.
    async fn keep_link(self, key: Key, credentials: Credentials, authority: Key) {
        for failures in 0.. {
            let _ = self.converse(key, &credentials, authority).await;
            tokio::time::sleep(Duration::from_millis(50 << u32::min(failures, 5)).mul_f64(1.0 + fastrand::f64() / 2.0))
                .await;
        }
    }
}

/// One user's connection.
pub struct User {
    stream: BufReader<tokio::net::UnixStream>,
    payload: Arc<Payload>,
    last_token: Option<Token>,
    last_job: u64,
}

impl User {
    pub async fn connect(home: &Home, number: usize) -> anyhow::Result<Self> {
        let mut stream = BufReader::new(tokio::net::UnixStream::connect(home.socket()).await?);
        let identity = Identity {
            user: format!("user{number}").into(),
            host: "head".into(),
            groups: vec![format!("group{}", number % 50).into()],
            is_root: false,
        };
        frame::send(&mut stream, &Hello::new(Role::Relay(identity))).await?;
        frame::receive::<Greeting>(&mut stream, frame::ANY).await??;
        let variables = ["HOME", "LOGNAME", "PATH", "SHELL", "WORKDIR"]
            .map(|name| (format!("PBS_O_{name}").into_bytes().into(), b"/some/usual/value".to_vec().into()))
            .into();
        let program = Program {
            script: Some(Arc::new(b"#!/bin/sh\ncd $PBS_O_WORKDIR\n./simulate --steps 1000\n".to_vec().into())),
            arguments: Vec::new(),
        };
        let payload = Arc::new(Payload { program, variables, submit_arguments: "job.sh".into() });
        Ok(Self { stream, payload, last_token: None, last_job: 0 })
    }

    /// `words` are `ATTRIBUTE=VALUE`, `-RESOURCE=VALUE`, `array=INDICES`, `queue=NAME`, or `after=last` to wait for
    /// the user's last job.
    pub async fn submit(&mut self, words: &str) -> anyhow::Result<u64> {
        let mut submission =
            Submission { folder: "/home/user/project".into(), payload: self.payload.clone(), ..Submission::default() };
        for (name, value) in words.split(' ').filter_map(|word| word.split_once('=')) {
            match name.strip_prefix('-') {
                Some(resource) => submission.edits.push(Edit::set(&format!("Resource_List.{resource}"), value)),
                None if name == "array" => submission.array = pawl_model::index_set::IndexSet::parse(value).ok(),
                None if name == "queue" => submission.queue = Some(value.into()),
                None if name == "after" => {
                    submission.edits.push(Edit::set("depend", format!("afterany:{}", self.last_job)));
                }
                None => submission.edits.push(Edit::set(name, value)),
            }
        }
        match self.change(Command::Submit(Box::new(submission))).await? {
            Reply::Submitted { id, .. } => {
                self.last_job = id.number;
                Ok(id.number)
            }
            other => bail!("{words}: {other:?}"),
        }
    }

    /// The only variable of the jobs that follow.
    pub fn set_variable(&mut self, value: String) {
        Arc::make_mut(&mut self.payload).variables = vec![(b"DATA".to_vec().into(), value.into_bytes().into())];
    }

    pub async fn change(&mut self, command: Command) -> anyhow::Result<Reply> {
        let token = Token(fastrand::u64(..), fastrand::u64(..));
        let requests =
            self.last_token.replace(token).map(Request::Heard).into_iter().chain([Request::Change(token, command)]);
        self.stream
            .write_all(&requests.map(|request| frame::encode(&request)).collect::<std::io::Result<Vec<_>>>()?.concat())
            .await?;
        Ok(frame::receive(&mut self.stream, frame::ANY).await?)
    }
}

impl Site {
    pub fn new() -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let site = Self {
            home: Home(folder.path().join("home")),
            _folder: folder,
            address,
            floor: Arc::default(),
            counts: watch::Sender::default(),
            agents: JoinSet::new(),
        };
        let listen = address.to_string();
        ensure!(
            site.command(&["up", "--detach", "--name", "head", "--no-jobs", "--listen", &listen])
                .output()?
                .status
                .success(),
            "the cluster does not start"
        );
        Ok(site)
    }

    pub fn command(&self, words: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pawl"));
        command.env("PBS_HOME", &self.home.0).args(words).stdin(std::process::Stdio::null());
        command
    }

    pub async fn run(&self, words: &[&str]) -> anyhow::Result<String> {
        let output = tokio::process::Command::from(self.command(words)).output().await?;
        ensure!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    pub async fn add_nodes(&mut self, count: usize, cpus: u64) -> anyhow::Result<()> {
        self.add_nodes_of(count, NodeSize { cpus, gigabytes: 256, gpus: 0 }).await
    }

    pub async fn add_nodes_of(
        &mut self,
        count: usize,
        NodeSize { cpus, gigabytes, gpus }: NodeSize,
    ) -> anyhow::Result<()> {
        let line = self.run(&["token", "--reusable"]).await?;
        let (authority, token) =
            line.split_whitespace().last().and_then(|word| word.split_once('.')).context("no token came")?;
        let authority: Key = authority.parse()?;
        let accepted = self.counts().accepted;
        let first = self.agents.len();
        let mut size: Resources =
            [("ncpus", Value::count(cpus)), ("mem", Value::Size(Size::exact(gigabytes << 30)))].into_iter().collect();
        if gpus > 0 {
            size.set("ngpus", Value::count(gpus));
        }
        for numbers in Vec::from_iter(first..first + count).chunks(100) {
            let mut joining = JoinSet::new();
            for number in numbers {
                let agent = Agent {
                    number: *number,
                    size: size.clone(),
                    address: self.address,
                    floor: self.floor.clone(),
                    counts: self.counts.clone(),
                };
                let token = token.to_owned();
                joining.spawn(async move { agent.enrol(authority, token).await.map(|enrolled| (agent, enrolled)) });
            }
            for joined in joining.join_all().await {
                let (agent, (key, credentials)) = joined?;
                self.agents.spawn(agent.keep_link(key, credentials, authority));
            }
        }
        self.until(|counts| counts.accepted >= accepted + count as u64).await
    }

    pub fn counts(&self) -> Counts {
        *self.counts.borrow()
    }

    pub async fn until(&self, holds: impl FnMut(&Counts) -> bool) -> anyhow::Result<()> {
        tokio::time::timeout(Duration::from_secs(300), self.counts.subscribe().wait_for(holds))
            .await
            .context("the server has stalled")??;
        Ok(())
    }

    pub fn let_jobs_stay(&self) {
        self.floor.lock().unwrap().jobs_stay = true;
    }

    /// Whether a script runs on that node, and not only a part of another node's job.
    pub fn has_a_job(&self, node: usize) -> bool {
        self.floor.lock().unwrap().runs.get(&node).into_iter().flatten().any(|(_, is_first)| *is_first)
    }

    /// Ends one script on that node, if it has any.
    pub fn end_a_job(&self, node: usize) -> Option<()> {
        let mut floor = self.floor.lock().unwrap();
        let runs = floor.runs.get_mut(&node)?;
        let (run, _) = runs.remove(runs.iter().position(|(_, is_first)| *is_first)?);
        floor.links.get(&node)?.send(end(run)).ok()
    }

    fn server(&self) -> anyhow::Result<procfs::process::Process> {
        Ok(procfs::process::Process::new(std::fs::read_to_string(self.home.lock())?.trim().parse()?)?)
    }

    pub fn server_bytes(&self) -> anyhow::Result<f64> {
        Ok(self.server()?.status()?.rssanon.unwrap_or(0) as f64 * 1024.0)
    }

    pub fn server_seconds(&self) -> anyhow::Result<f64> {
        cpu_seconds(&self.server()?)
    }

    fn kill(lock: &std::path::Path) {
        while let Some(holder) = pawl_host::daemon::Lock::holder(lock) {
            let _ = rustix::process::kill_process(holder, rustix::process::Signal::KILL);
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// The seconds from `kill -9` until the next server answers, and until every node is back.
    pub async fn restart(&self) -> anyhow::Result<(f64, f64)> {
        let began = Instant::now();
        let accepted = self.counts().accepted;
        Self::kill(&self.home.lock());
        self.run(&["up", "--detach"]).await?;
        User::connect(&self.home, 0).await?.submit("Hold_Types=u").await?;
        let serving = began.elapsed().as_secs_f64();
        self.until(|counts| counts.accepted >= accepted + self.agents.len() as u64).await?;
        Ok((serving, began.elapsed().as_secs_f64()))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        Self::kill(&self.home.lock());
        Self::kill(&self.home.node("head").lock());
    }
}
