//! Where a job's output goes, and the files that are copied for it.

use super::Job;
use crate::attribute::{AttributeKey, JobKey, key};
use crate::value::Staging;
use crate::{Name, is_default};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StdStream {
    Output,
    Error,
}

impl StdStream {
    pub const BOTH: [Self; 2] = [Self::Output, Self::Error];

    /// As in `-k oe`, and in the names of the default files.
    pub fn letter(self) -> char {
        match self {
            Self::Output => 'o',
            Self::Error => 'e',
        }
    }

    pub fn path_key(self) -> AttributeKey<key::Text> {
        match self {
            Self::Output => JobKey::OUTPUT_PATH,
            Self::Error => JobKey::ERROR_PATH,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Files {
    #[serde(skip_serializing_if = "is_default")]
    pub output: StreamFile,
    #[serde(skip_serializing_if = "is_default")]
    pub error: StreamFile,
    /// The stream whose file takes both.
    #[serde(skip_serializing_if = "is_default")]
    pub joined_into: Option<StdStream>,
    #[serde(skip_serializing_if = "is_default")]
    pub stage_in: Box<[Staging]>,
    #[serde(skip_serializing_if = "is_default")]
    pub stage_out: Box<[Staging]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamFile {
    /// `[HOST:]PATH`. The default is stored only once the job's name has changed.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<Name>,
    /// It goes to the owner's home on the job's first node.
    #[serde(skip_serializing_if = "is_default")]
    pub is_kept_on_node: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_removed_on_success: bool,
}

impl Files {
    pub fn of(&self, stream: StdStream) -> &StreamFile {
        match stream {
            StdStream::Output => &self.output,
            StdStream::Error => &self.error,
        }
    }
}

impl Job {
    /// Where a stream goes unless the job says otherwise.
    pub fn default_path(&self, stream: StdStream) -> String {
        let is_dotted = (self.array.is_some() || self.id.index.is_some()) && !self.conventions.dashed_elements;
        let index = if is_dotted { ".^array_index^" } else { "" };
        let folder = self.folder.trim_end_matches('/');
        format!("{folder}/{}.{}{}{index}", self.file_stem(), stream.letter(), self.id.number)
    }

    pub fn path(&self, stream: StdStream) -> Cow<'_, str> {
        match &self.spec.files.of(stream).path {
            Some(path) => Cow::Borrowed(path),
            None => Cow::Owned(self.default_path(stream)),
        }
    }
}
