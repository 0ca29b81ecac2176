//! Typed keys: reading or setting an attribute under a wrong name, or as a wrong type, does not compile.

use crate::Name;
use crate::value::{self, Limit, Value};
use std::marker::PhantomData;

/// The name of an attribute whose values are of the type `T`. Only the table makes these.
pub struct AttributeKey<T> {
    pub name: &'static str,
    of: PhantomData<T>,
}

impl<T> Clone for AttributeKey<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for AttributeKey<T> {}

impl<T> AttributeKey<T> {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, of: PhantomData }
    }

    /// For a list of keys whose types differ.
    pub const fn untyped(self) -> AttributeKey<Untyped> {
        AttributeKey::new(self.name)
    }
}

/// How the values of a type are read and given.
pub trait ValueType {
    type Read<'a>;
    type Given;

    fn read(value: Option<&Value>) -> Self::Read<'_>;
    fn write(given: Self::Given) -> Value;
}

macro_rules! value_types {
    ($($name:ident: $read:ty, $pattern:pat => $found:expr, else $unset:expr, $given:ty, $write:expr;)*) => {$(
        pub enum $name {}

        impl ValueType for $name {
            type Read<'a> = $read;
            type Given = $given;

            fn read(value: Option<&Value>) -> Self::Read<'_> {
                if let Some($pattern) = value { $found } else { $unset }
            }

            fn write(given: $given) -> Value {
                $write(given)
            }
        }
    )*};
}

value_types! {
    Flag: Option<bool>, Value::Flag(flag) => Some(*flag), else None, bool, Value::Flag;
    Count: Option<u64>, Value::Integer(number) => u64::try_from(*number).ok(), else None, u64, Value::count;
    Integer: Option<i64>, Value::Integer(number) => Some(*number), else None, i64, Value::Integer;
    Decimal: Option<f64>, Value::Decimal(millionths) => Some(*millionths as f64 / 1e6), else None, i64, Value::Decimal;
    Size: Option<u64>, Value::Size(size) => Some(size.bytes), else None, value::Size, Value::Size;
    Duration: Option<u64>, Value::Duration(seconds) => Some(*seconds), else None, u64, Value::Duration;
    Text: Option<&'a str>, Value::Text(text) => Some(text), else None, Name, Value::Text;
    List: &'a [Name], Value::List(items) => items, else &[], Vec<Name>, Value::List;
    Limits: &'a [Limit], Value::Limits(limits) => limits, else &[], Box<[Limit]>, Value::Limits;
    Resources: &'a value::Resources, Value::Resources(resources) => resources, else value::Resources::NONE,
        value::Resources, Value::Resources;
}

pub enum Untyped {}

// The other kinds of the table differ from these only in their syntax.
pub type Between = Integer;
pub type Date = Integer;
pub type Word = Text;
pub type JobName = Text;
pub type ReservationName = Text;
pub type OneOf = Text;
pub type Letters = Text;
pub type Octal = Text;
pub type Addresses = List;
pub type Stagings = List;
pub type Shares = Limits;
pub type Priorities = Limits;
pub type ResourceLimits = Resources;
pub type ResourceCommands = Resources;
