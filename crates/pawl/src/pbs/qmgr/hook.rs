//! `import` and `export`.

use super::Manager;
use super::input::Input;
use crate::call::CommandResult;
use crate::console::{advise, reason, say, unwritable};
use pawl_dialect::printable;
use pawl_dialect::qmgr::{Transfer, Verb, show};
use pawl_dialect::refusal::Complaint;
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Command, Query, Reply};
use pawl_model::site::{Hook, HookContent};
use pawl_wire::ClientError;
use std::io::{Read, Write};
use std::sync::Arc;

/// Room for the largest hook in base64.
const MOST_BYTES: u64 = 2 * bounds::SCRIPT_BYTES as u64;

/// Among directives, base64 ends at a blank line and plain text at the end of the input.
pub fn read(transfer: &Transfer, directives: Option<&mut Input>) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match (&transfer.file, directives) {
        (Some(path), _) => {
            std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes)).map(drop)
        }
        (None, None) => std::io::stdin().take(MOST_BYTES).read_to_end(&mut bytes).map(drop),
        (None, Some(input)) => {
            while let Some(line) = input
                .read("")
                .map_err(|complaint| complaint.text)?
                .filter(|line| !transfer.is_base64 || !line.trim().is_empty())
            {
                if (bytes.len() as u64) < MOST_BYTES {
                    bytes.extend(line.trim_end_matches('\n').bytes().chain([b'\n']));
                }
            }
            Ok(())
        }
    }
    .map_err(|error| reason(&error))?;
    if transfer.is_base64 { show::from_base64(&bytes) } else { Ok(bytes) }
}

impl Manager<'_, '_> {
    pub(super) fn hooks(&mut self, name: &str) -> Result<Vec<Arc<Hook>>, Complaint> {
        match self.call.client.read(Query::Hooks) {
            Ok(Reply::Hooks(hooks)) => Ok(hooks),
            Ok(_) => Err(self.call.unexpected()),
            Err(ClientError::Refused(fault)) => Err(self.refusal(Verb::List, name, &fault)),
            Err(error) => Err(self.call.failure("", error)),
        }
    }

    fn contents(&mut self, transfer: &Transfer) -> Result<Option<Vec<u8>>, Complaint> {
        let found = self.hooks(&transfer.hook)?.into_iter().find(|hook| *hook.name == *transfer.hook);
        if found.is_none() {
            self.refuse(Verb::List, &transfer.hook, &Fault::new(Cause::BadHook, "hook not found"));
        }
        Ok(found.map(|hook| if transfer.is_config { hook.config.to_vec() } else { hook.script.to_vec() }))
    }

    pub(super) fn import(&mut self, transfer: &Transfer, contents: Result<Vec<u8>, String>) -> CommandResult {
        let name = &transfer.hook;
        let file = transfer.file.as_deref().unwrap_or("-");
        if let Err(why) = &contents {
            self.fail(format!("qmgr: {}: {why}", printable(file)));
        }
        let Some(old) = self.contents(transfer)? else { return Ok(()) };
        let Ok(contents) = contents else { return Ok(()) };
        let extension = std::path::Path::new(file).extension().unwrap_or_default().to_string_lossy().into();
        let content = if transfer.is_config {
            HookContent::Config(contents.into(), extension)
        } else {
            HookContent::Script(contents.into())
        };
        match self.call.change(Command::ImportHook(name.clone(), content))? {
            Ok(Reply::Done { notices }) => {
                if !old.is_empty() {
                    say(&format!("hook '{name}' contents overwritten"));
                }
                for notice in notices {
                    advise(&format!("qmgr: {notice}"));
                }
            }
            Ok(_) => return Err(self.call.unexpected()),
            Err(fault) => self.refuse(Verb::Set, name, &fault),
        }
        Ok(())
    }

    pub(super) fn export(&mut self, transfer: &Transfer) -> CommandResult {
        let Some(contents) = self.contents(transfer)? else { return Ok(()) };
        let bytes = if transfer.is_base64 { show::to_base64(&contents).into_bytes() } else { contents };
        let Some(path) = &transfer.file else { return self.call.console.out.write_all(&bytes).map_err(unwritable) };
        if let Err(error) = std::fs::write(path, bytes) {
            self.fail(format!("qmgr: {}: {}", printable(path), reason(&error)));
        }
        Ok(())
    }
}
