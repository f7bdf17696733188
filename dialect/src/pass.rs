//! Passes written in Rust: their options, their preconditions and their diagnostics.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;

use crate::ods::{AttrValue, Key};
use crate::sys::{self, Location, Op, OptionInfo};

pub type PassResult<'c, T = ()> = Result<T, Failure<'c>>;

/// Why a pass cannot go on. It becomes an error diagnostic.
pub struct Failure<'c> {
    location: Location<'c>,
    message: String,
}

impl<'c> Op<'c> {
    pub fn failure(self, message: impl Into<String>) -> Failure<'c> {
        Failure { location: self.location(), message: message.into() }
    }

    /// Sets an attribute whose parameters come from the user. Only parsing runs an attribute's verifier, so it reparses.
    pub fn try_set<T: AttrValue>(self, key: Key<T>, value: &T) -> PassResult<'c> {
        let text = value.to_attr(self.context()).to_string();
        self.context().try_parse_attr(&text).ok_or_else(|| self.failure(format!("{text} is not valid")))?;
        self.set(key, value);
        Ok(())
    }

    /// Reports something worth knowing about this op, such as an optimisation that did not apply.
    pub fn remark(self, message: &str) {
        self.location().emit_remark(message);
    }
}

/// A property of a module, which a pass requires or a stage establishes.
#[derive(Clone, Copy)]
pub struct Invariant {
    /// What holds, such as "views are lowered".
    pub statement: &'static str,
    /// Finds an op that breaks it.
    pub violation: for<'c> fn(Op<'c>) -> Option<Op<'c>>,
}

impl Invariant {
    /// `who` is what relies on it.
    pub fn check<'c>(&self, module: Op<'c>, who: &str) -> PassResult<'c> {
        match (self.violation)(module) {
            Some(op) => {
                Err(op.failure(format!("'{}' is illegal here: {who} requires that {}", op.name(), self.statement)))
            }
            None => Ok(()),
        }
    }
}

/// An option of a pass, as in `--qd-vectorise=min-gain=2`.
pub type PassOption = OptionInfo;

/// The options that one run of a pass was given.
pub struct Options<'o, 'c> {
    module: Op<'c>,
    declared: &'static [PassOption],
    values: &'o [&'o str],
}

impl<'c> Options<'_, 'c> {
    pub fn get<T: FromStr>(&self, option: &PassOption) -> PassResult<'c, T> {
        let position = self.declared.iter().position(|declared| declared.name == option.name);
        let text = self.values[position.expect("an option of this pass")];
        text.parse().map_err(|_| self.module.failure(format!("'{text}' is no value for the option {}", option.name)))
    }
}

#[derive(Clone, Copy)]
enum Body {
    Plain(for<'c> fn(Op<'c>) -> PassResult<'c>),
    WithOptions(for<'c> fn(Op<'c>, &Options<'_, 'c>) -> PassResult<'c>),
}

/// A transformation of a whole module.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The flag that runs it in `qd-opt`.
    pub name: &'static str,
    pub summary: &'static str,
    pub options: &'static [PassOption],
    pub preconditions: &'static [Invariant],
    former_name: Option<&'static str>,
    dialect: &'static str,
    body: Body,
}

impl Pass {
    pub const fn new(name: &'static str, summary: &'static str, run: for<'c> fn(Op<'c>) -> PassResult<'c>) -> Self {
        Self { name, summary, options: &[], preconditions: &[], former_name: None, dialect: "", body: Body::Plain(run) }
    }

    pub const fn with_options(
        name: &'static str,
        summary: &'static str,
        options: &'static [PassOption],
        run: for<'c> fn(Op<'c>, &Options<'_, 'c>) -> PassResult<'c>,
    ) -> Self {
        Self { options, body: Body::WithOptions(run), ..Self::new(name, summary, |_| Ok(())) }
    }

    /// What must hold before it runs. That is checked in `qd-opt`, and wherever the IR is verified between passes.
    pub const fn requiring(self, preconditions: &'static [Invariant]) -> Self {
        Self { preconditions, ..self }
    }

    /// It creates ops of a dialect that is loaded only on demand: `gpu`, `nvvm`, `rocdl` or `spirv`.
    pub const fn creating(self, dialect: &'static str) -> Self {
        Self { dialect, ..self }
    }

    /// The name that it had in a release, which stays as an alias.
    pub const fn formerly(self, name: &'static str) -> Self {
        Self { former_name: Some(name), ..self }
    }

    /// Makes it available by name. Register each pass once, before any pipeline runs.
    pub fn register(self) {
        let alias = self.former_name.map(|name| (name, &*format!("The former name of {}", self.name).leak()));
        for (name, summary) in [(self.name, self.summary)].into_iter().chain(alias) {
            let run = Box::new(move |module: Op, values: &[&str]| self.run_and_report(module, values));
            sys::register_pass(sys::PassInfo { name, summary, dialect: self.dialect, options: self.options, run });
        }
    }

    fn run_and_report(&self, module: Op, values: &[&str]) -> bool {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run(module, values))).unwrap_or_else(|panic| {
            Err(module.failure(format!("internal error in {}: {}", self.name, panic_message(&*panic))))
        });
        outcome.map_err(|failure| failure.location.emit_error(&failure.message)).is_ok()
    }

    fn run<'c>(&self, module: Op<'c>, values: &[&str]) -> PassResult<'c> {
        if CHECKS_PRECONDITIONS.get() {
            self.preconditions.iter().try_for_each(|invariant| invariant.check(module, self.name))?;
        }
        match self.body {
            Body::Plain(run) => run(module),
            Body::WithOptions(run) => run(module, &Options { module, declared: self.options, values }),
        }
    }
}

thread_local! {
    /// MLIR's pass manager has no way to tell a pass this. It runs passes on a module on the calling thread.
    static CHECKS_PRECONDITIONS: Cell<bool> = const { Cell::new(true) };
}

/// Runs passes with or without the checks of their preconditions, each of which walks the whole module.
pub(crate) fn checking_preconditions<T>(checks: bool, run_passes: impl FnOnce() -> T) -> T {
    let outer = CHECKS_PRECONDITIONS.replace(checks);
    let outcome = run_passes();
    CHECKS_PRECONDITIONS.set(outer);
    outcome
}

/// What a panic that has been caught says.
pub fn panic_message(panic: &dyn Any) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
