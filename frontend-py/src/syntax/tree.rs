//! The statements and expressions of a function.

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::operators::{Binary, Unary};

/// A position in `Definition::names`.
pub type Name = usize;

/// A chain of `elif`, `and` or `or` nests this many links, since each then skips all the rest in one jump. Few that are
/// written by hand are longer.
pub const MOST_NESTED: usize = 24;

/// Lines count from 1, and columns are offsets in UTF-8.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

pub struct Located<T> {
    pub span: Span,
    pub kind: T,
}

pub type Statement = Located<Stmt>;
pub type Expression = Located<Expr>;
type Child = Box<Expression>;

#[pyclass(frozen, module = "quadrants._core")]
pub struct Definition {
    pub span: Span,
    pub body: Vec<Statement>,
    pub parameters: Vec<Name>,
    pub names: Vec<Py<PyString>>,
    /// For each name, what the function does with it.
    pub usage: Vec<Usage>,
    /// The class around it, as it appears in private names.
    pub(super) class_name: String,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// It, or a part of it, is the target of an assignment.
    pub is_assigned: bool,
    /// It is such a target as a whole.
    pub is_rebound: bool,
    /// It is read where no block around has declared it, so its value may have to come out of a branch.
    pub outlives_block: bool,
    /// In a nested function, the name of the function around it that this stands for.
    pub outer: Option<Name>,
}

/// A `lambda`, or a `def` inside a function.
pub struct Nested {
    pub name: String,
    pub definition: Py<Definition>,
    pub defaults: Vec<(String, Expression)>,
}

/// The statements in a loop's body that leave that loop, or its iteration.
#[derive(Clone, Copy, Default)]
pub struct Jumps {
    pub breaks: bool,
    pub continues: bool,
    pub returns: bool,
}

/// What follows the head of a loop.
pub struct LoopBody {
    pub statements: Vec<Statement>,
    pub jumps: Jumps,
    /// The `else`.
    pub otherwise: Vec<Statement>,
}

impl Definition {
    /// A private name as the source has it: `__x` for `_Class__x`.
    pub fn unmangled<'n>(&self, name: &'n str) -> Option<&'n str> {
        let written = name.strip_prefix('_')?.strip_prefix(&self.class_name)?;
        (!self.class_name.is_empty() && written.starts_with("__")).then_some(written)
    }
}

pub enum Stmt {
    Assign {
        targets: Vec<Expression>,
        value: Expression,
    },
    AugAssign {
        target: Expression,
        op: Binary,
        value: Expression,
    },
    AnnAssign {
        target: Expression,
        annotation: Expression,
        value: Option<Expression>,
    },
    If {
        test: Expression,
        body: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// An `if` with too many `elif`s to nest.
    Ladder {
        arms: Vec<Arm>,
        otherwise: Vec<Statement>,
    },
    For {
        target: Expression,
        iterable: Expression,
        body: LoopBody,
    },
    While {
        test: Expression,
        body: LoopBody,
    },
    /// What a `match` stands for.
    Sequence(Vec<Statement>),
    With {
        context: Expression,
        body: Vec<Statement>,
    },
    Assert {
        test: Expression,
        message: Option<Expression>,
        source: String,
    },
    Return(Option<Expression>),
    Evaluate(Expression),
    Break,
    Continue,
    Pass,
    FunctionDef(Expression, Nested),
    Nonlocal(Vec<Name>),
    /// It is an error only if it is reached, so that a static branch can hide it.
    Unsupported(String),
}

pub enum Expr {
    Constant(Py<PyAny>),
    Name(Name),
    Attribute(Child, Py<PyString>),
    Subscript(Child, Child),
    Slice([Option<Child>; 3]),
    /// A keyword without a name is `**mapping`.
    Call {
        callee: Child,
        arguments: Vec<Expression>,
        keywords: Vec<(Option<Py<PyString>>, Expression)>,
    },
    Starred(Child),
    Unary(Unary, Child),
    Binary(Binary, Child, Child),
    Logical {
        is_and: bool,
        operands: Vec<Expression>,
    },
    Compare(Child, Vec<(Comparison, Expression)>),
    Conditional {
        test: Child,
        then: Child,
        otherwise: Child,
    },
    Named(Child, Child),
    Lambda(Nested),
    Tuple(Vec<Expression>),
    List(Vec<Expression>),
    /// An entry without a key is `**mapping`.
    Dict(Vec<(Option<Expression>, Expression)>),
    /// With a key it makes a dict, and otherwise a list. A generator expression `is_lazy`.
    Comprehension {
        key: Option<Child>,
        value: Child,
        clauses: Vec<Clause>,
        is_lazy: bool,
    },
    /// An f-string. Its parts are constants and `Formatted` values.
    Text(Vec<Expression>),
    Formatted {
        value: Child,
        conversion: i32,
        spec: Option<Child>,
    },
    Unsupported(String),
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Value(Binary),
    Is { negated: bool },
    In { negated: bool },
}

/// `if test: body`, or the same with `elif`.
pub struct Arm {
    pub test: Expression,
    pub body: Vec<Statement>,
}

/// `for target in iterable if condition ...`
pub struct Clause {
    pub target: Expression,
    pub iterable: Expression,
    pub conditions: Vec<Expression>,
}
