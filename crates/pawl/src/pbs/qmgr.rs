//! `qmgr`: reading directives and carrying them out.

mod hook;
mod input;
mod show;

use crate::call::{Call, CommandResult};
use crate::console::advise;
use input::Input;
use pawl_dialect::printable;
use pawl_dialect::qmgr::{self, Directive, Request, Verb};
use pawl_dialect::refusal::{Complaint, QMGR_CREATE_OR_DELETE, Wording};
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{self, Command, Reply};
use std::collections::HashSet;

struct Manager<'a, 'c> {
    call: &'a mut Call<'c>,
    /// The server as messages name it.
    server: String,
    /// What a directive without names applies to.
    active: Vec<(Object, String)>,
}

pub fn run(call: &mut Call) -> CommandResult {
    let arguments = call.arguments.clone();
    let operands = call.arguments.operands();
    call.console.is_quiet = arguments.has("z");
    operands.iter().try_for_each(|server| call.require_server(server))?;
    let mut input = Input::open(arguments.values("c"))?;
    if !arguments.has("c") {
        call.console.print(call.dialect().pick("Max open servers: 49\n", "Max open servers: 9\n"))?;
    }
    let mut manager =
        Manager { call, server: operands.first().cloned().unwrap_or("default".into()), active: Vec::new() };
    while let Some(line) = manager.call.console.flush().and_then(|()| input.next_line())? {
        for text in qmgr::split(&line) {
            if arguments.has("e") {
                manager.call.console.print(&format!("{}\n", printable(text)))?;
            }
            // As in both originals, a script's status is its last directive's.
            let earlier = std::mem::take(&mut manager.call.console.status);
            match qmgr::parse(text) {
                Ok(Directive::Quit) => return Ok(()),
                Ok(Directive::Help(object)) => manager.call.console.print(&qmgr::show::help(object))?,
                Ok(Directive::Import(transfer)) => {
                    let contents = hook::read(&transfer, (!arguments.has("c")).then_some(&mut input));
                    if !arguments.has("n") {
                        manager.import(&transfer, contents)?
                    }
                }

                Ok(Directive::Request(_) | Directive::Export(_)) if arguments.has("n") => {
                    manager.call.console.status = earlier
                }
                Ok(Directive::Export(transfer)) => manager.export(&transfer)?,
                Ok(Directive::Request(request)) => manager.execute(request)?,
                Err(why) => manager.fail(format!("qmgr: {why}")),
            }
            if manager.call.console.status != 0 && arguments.has_any(&["a", "c"]) {
                return Ok(());
            }
        }
    }
    Ok(())
}

impl Manager<'_, '_> {
    fn fail(&mut self, text: String) {
        self.call.console.fail(Complaint::new(text, self.call.dialect().pick(1, 2)));
    }

    fn refuse(&mut self, verb: Verb, name: &str, fault: &Fault) {
        let complaint = self.refusal(verb, name, fault);
        self.call.console.fail(complaint);
    }

    fn refusal(&self, verb: Verb, name: &str, fault: &Fault) -> Complaint {
        let dialect = self.call.dialect();
        let command = if matches!(verb, Verb::Create | Verb::Delete) { QMGR_CREATE_OR_DELETE } else { "qmgr" };
        let wording = Wording::of(dialect, command, name, fault);
        let text = format!("qmgr obj={} svr={}: {}", printable(name), self.server, wording.text);
        let status = if matches!(verb, Verb::List | Verb::Print | Verb::Active) { 1 } else { wording.status() };
        let complaint = match dialect {
            _ if fault.cause == Cause::BadHook => {
                Complaint::new(format!("{text}\nqmgr: hook error returned from server"), 1)
            }
            Dialect::OpenPbs => {
                Complaint::new(format!("{text}\nqmgr: Error ({}) returned from server", wording.number), status)
            }
            Dialect::Torque => Complaint::new(text, 2),
        };
        complaint.hint(&fault.hint)
    }

    /// The name in `NAME@SERVER`, where any beginning of `default` stands for the server.
    fn local<'t>(&self, typed: &'t str) -> Result<&'t str, Complaint> {
        match typed.split_once('@') {
            Some((name, server)) if "default".starts_with(server) => Ok(name),
            _ => self.call.local(typed),
        }
    }

    /// The objects that a directive applies to. None stands for every object of its kind.
    fn names(&mut self, request: &Request) -> Result<Vec<Option<String>>, Complaint> {
        let active = self.active.iter().filter(|(object, _)| *object == request.object && request.names.is_empty());
        let mut names = Vec::new();
        for typed in request.names.iter().chain(active.map(|(_, name)| name)) {
            names.push(Some(self.local(typed)?.to_owned()).filter(|name| !name.is_empty()));
        }
        let is_read = matches!(request.verb, Verb::List | Verb::Print);
        if names.is_empty()
            && (matches!(request.object, Object::Server | Object::Scheduler)
                || (is_read && matches!(request.object, Object::Resource | Object::Hook | Object::Qos)))
        {
            names.push(None);
        }
        Ok(names)
    }

    fn execute(&mut self, request: Request) -> CommandResult {
        if request.verb == Verb::Active {
            return self.activate(request);
        }
        let names = match self.names(&request) {
            Ok(names) => names,
            Err(complaint) => {
                self.call.console.fail(complaint);
                return Ok(());
            }
        };
        if names.is_empty() {
            let word = request.object.word();
            self.fail(format!("No Active {}{}s, nothing done.", word[..1].to_uppercase(), &word[1..]));
        }
        for name in names {
            match (request.verb, name) {
                (Verb::List | Verb::Print, name) => self.show(&request, name.as_deref())?,
                (_, Some(name)) => self.change(&request, name)?,
                (_, None)
                    if request.verb == Verb::Create || matches!(request.object, Object::Server | Object::Scheduler) =>
                {
                    self.change(&request, String::new())?
                }
                (Verb::Set | Verb::Unset, None) if request.object == Object::Node => {
                    let all = self.call.nodes()?;
                    // A split host passes the change on to its vnodes.
                    let split = HashSet::<_>::from_iter(
                        all.iter().filter(|view| view.node.is_split()).map(|view| &view.node.name),
                    );
                    for view in all
                        .iter()
                        .filter(|view| view.node.parent_host.as_ref().is_none_or(|host| !split.contains(host)))
                    {
                        self.change(&request, view.node.name.to_string())?;
                    }
                }
                (_, None) => {
                    let all = self.statuses(request.object, Verb::Print)?;
                    for status in all {
                        self.change(&request, status.name)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn activate(&mut self, request: Request) -> CommandResult {
        let Request { object, names, .. } = &request;
        if names.is_empty() {
            let active = self.active.iter().filter(|(kind, _)| kind == object);
            return self
                .call
                .console
                .print(&active.map(|(_, name)| format!("{}\n", printable(name))).collect::<String>());
        }
        let known = self.statuses(*object, Verb::List)?;
        for typed in names {
            let name = self.local(typed)?;
            if let Err(fault) = show::find(*object, &known, Some(name).filter(|name| !name.is_empty())) {
                self.refuse(Verb::Active, name, &fault);
                return Ok(());
            }
        }
        self.active.retain(|(kind, _)| kind != object);
        self.active.extend(names.iter().map(|name| (*object, name.clone())));
        Ok(())
    }

    fn change(&mut self, request: &Request, name: String) -> CommandResult {
        let verb = match (request.verb, request.object) {
            // These two always exist, and the output of `print` must still load.
            (Verb::Create, Object::Scheduler) if name == pawl_model::site::DEFAULT_SCHEDULER => message::Verb::Set,
            (Verb::Create, Object::Hook) if name == pawl_model::site::CGROUPS_HOOK => message::Verb::Set,
            (Verb::Create, _) => message::Verb::Create,
            (Verb::Delete, _) => message::Verb::Delete,
            _ => message::Verb::Set,
        };
        match self.call.change(Command::Manage {
            verb,
            object: request.object,
            name: name.clone(),
            edits: request.edits.clone(),
        })? {
            Ok(Reply::Done { notices }) => {
                for notice in notices {
                    advise(&format!("qmgr: {notice}"));
                }
            }
            Ok(_) => return Err(self.call.unexpected()),
            Err(fault) => self.refuse(request.verb, &name, &fault),
        }
        Ok(())
    }
}
