//! TableGen records, as `llvm-tblgen --dump-json` prints them.

use anyhow::Result;
use serde_json::Value;

pub struct Records(Value);

#[derive(Clone, Copy)]
pub struct Record<'r> {
    all: &'r Records,
    fields: &'r Value,
}

impl Records {
    pub fn parse(json: &[u8]) -> Result<Self> {
        Ok(Self(serde_json::from_slice(json)?))
    }

    /// The records that derive from a class.
    pub fn instances(&self, class: &str) -> impl Iterator<Item = Record<'_>> {
        let names = self.0["!instanceof"][class].as_array().into_iter().flatten();
        names.filter_map(Value::as_str).map(|name| Record { all: self, fields: &self.0[name] })
    }
}

impl<'r> Record<'r> {
    pub fn name(self) -> &'r str {
        self.text("!name")
    }

    /// Whether it is this record, or derives from this class.
    pub fn is(self, name: &str) -> bool {
        self.name() == name || self.array("!superclasses").iter().any(|class| class == name)
    }

    /// A string, which is empty if the field is unset.
    pub fn text(self, field: &str) -> &'r str {
        self.fields[field].as_str().unwrap_or_default().trim()
    }

    /// An integer or a bit.
    pub fn number(self, field: &str) -> Option<i64> {
        self.fields[field].as_i64()
    }

    pub fn record(self, field: &str) -> Option<Self> {
        self.resolve(&self.fields[field])
    }

    pub fn records(self, field: &str) -> impl Iterator<Item = Self> {
        self.array(field).iter().filter_map(move |reference| self.resolve(reference))
    }

    /// The names and the records in a field such as `(ins I32:$value, I32:$lane)`.
    pub fn dag(self, field: &str) -> Vec<(&'r str, Self)> {
        let pairs = self.fields[field]["args"].as_array().into_iter().flatten();
        pairs.filter_map(|pair| Some((pair[1].as_str().unwrap_or_default(), self.resolve(&pair[0])?))).collect()
    }

    fn array(self, field: &str) -> &'r [Value] {
        self.fields[field].as_array().map_or(&[], Vec::as_slice)
    }

    fn resolve(self, reference: &Value) -> Option<Self> {
        reference["def"].as_str().map(|name| Self { all: self.all, fields: &self.all.0[name] })
    }
}
