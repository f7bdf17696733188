//! From the nodes of Python's `ast` module.

use std::cell::{Cell, RefCell};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_dialect::Compare;

use super::operators::{Binary, Unary};
use super::tree::{
    Arm, Clause, Comparison, Definition, Expr, Expression, Located, MOST_NESTED, Name, Span, Statement, Stmt,
};
use crate::bridge::type_name;

type Node<'py> = Bound<'py, PyAny>;

/// The tree is dropped by recursion too, on any thread, where the stack cannot be checked.
const DEEPEST_NESTING: usize = 600;

pub fn definition<'py>(
    node: &Node<'py>,
    parameters: &[Bound<'py, PyString>],
    class_name: &str,
) -> PyResult<Definition> {
    let converter =
        Converter { class_name: class_name.trim_start_matches('_'), names: RefCell::default(), depth: 0.into() };
    let parameters = parameters.iter().map(|name| converter.name(name)).collect::<PyResult<_>>()?;
    let body = converter.block(node, "body")?;
    let (names, assigned) =
        converter.names.into_inner().into_iter().map(|(name, assigned)| (name.unbind(), assigned)).unzip();
    Ok(Definition { span: span(node)?, body, parameters, names, assigned, class_name: converter.class_name.into() })
}

fn span(node: &Node) -> PyResult<Span> {
    let py = node.py();
    Ok(Span {
        line: node.getattr(intern!(py, "lineno"))?.extract()?,
        column: node.getattr(intern!(py, "col_offset"))?.extract()?,
        end_line: node.getattr(intern!(py, "end_lineno"))?.extract()?,
        end_column: node.getattr(intern!(py, "end_col_offset"))?.extract()?,
    })
}

fn each<'py, T>(node: &Node<'py>, field: &str, convert: impl Fn(&Node<'py>) -> PyResult<T>) -> PyResult<Vec<T>> {
    node.getattr(field)?.try_iter()?.map(|item| convert(&item?)).collect()
}

/// An `if` and its `elif`s, if they are too many to nest. They end before a test with `:=`, whose name later arms see.
fn ladder<'py>(node: &Node<'py>) -> PyResult<Option<Vec<Node<'py>>>> {
    let mut nodes = vec![node.clone()];
    while let [next] = &each(&nodes[nodes.len() - 1], "orelse", |item| Ok(item.clone()))?[..]
        && type_name(next) == "If"
    {
        nodes.push(next.clone());
    }
    if nodes.len() > MOST_NESTED {
        let walk = node.py().import("ast")?.getattr("walk")?;
        for position in 0..nodes.len() {
            let parts = walk.call1((nodes[position].getattr("test")?,))?.try_iter()?.collect::<PyResult<Vec<_>>>()?;
            if parts.iter().any(|part| type_name(part) == "NamedExpr") {
                nodes.truncate(position);
                break;
            }
        }
    }
    Ok((nodes.len() > MOST_NESTED).then_some(nodes))
}

fn binary(op: &Node) -> Binary {
    match type_name(op).as_str() {
        "Add" => Binary::Add,
        "Sub" => Binary::Sub,
        "Mult" => Binary::Mul,
        "MatMult" => Binary::MatMul,
        "Div" => Binary::TrueDiv,
        "FloorDiv" => Binary::FloorDiv,
        "Mod" => Binary::Mod,
        "Pow" => Binary::Pow,
        "LShift" => Binary::ShiftLeft,
        "RShift" => Binary::ShiftRight,
        "BitOr" => Binary::Or,
        "BitXor" => Binary::Xor,
        _ => Binary::And,
    }
}

fn comparison(op: &Node) -> Comparison {
    let name = type_name(op);
    Comparison::Value(Binary::Compare(match name.as_str() {
        "Is" | "IsNot" => return Comparison::Is { negated: name == "IsNot" },
        "In" | "NotIn" => return Comparison::In { negated: name == "NotIn" },
        "Eq" => Compare::Eq,
        "NotEq" => Compare::Ne,
        "Lt" => Compare::Lt,
        "LtE" => Compare::Le,
        "Gt" => Compare::Gt,
        _ => Compare::Ge,
    }))
}

struct Converter<'n, 'py> {
    class_name: &'n str,
    /// Each name, and whether it is assigned to.
    names: RefCell<Vec<(Bound<'py, PyString>, bool)>>,
    depth: Cell<usize>,
}

impl<'py> Converter<'_, 'py> {
    /// An interned identifier. Inside a class, a private one gets the class's name, as it does in Python.
    fn identifier(&self, text: &Node<'py>) -> PyResult<Bound<'py, PyString>> {
        let name = text.cast::<PyString>()?.to_str()?;
        if name.starts_with("__") && !name.ends_with("__") && !self.class_name.is_empty() {
            return Ok(PyString::intern(text.py(), &format!("_{}{name}", self.class_name)));
        }
        Ok(PyString::intern(text.py(), name))
    }

    fn name(&self, text: &Node<'py>) -> PyResult<Name> {
        let (name, mut names) = (self.identifier(text)?, self.names.borrow_mut());
        Ok(names.iter().position(|known| known.0.is(&name)).unwrap_or_else(|| {
            names.push((name, false));
            names.len() - 1
        }))
    }

    fn block(&self, node: &Node<'py>, field: &str) -> PyResult<Vec<Statement>> {
        each(node, field, |statement| self.located(statement, Self::statement, Stmt::Unsupported))
    }

    fn located<T>(
        &self,
        node: &Node<'py>,
        convert: fn(&Self, &Node<'py>) -> PyResult<T>,
        refuse: fn(String) -> T,
    ) -> PyResult<Located<T>> {
        let (span, depth) = (span(node)?, self.depth.get());
        if depth == DEEPEST_NESTING {
            let message =
                format!("This is nested too deeply, past {DEEPEST_NESTING} levels; split it into several statements");
            return Ok(Located { span, kind: refuse(message) });
        }
        crate::stack::require_room()?;
        node.py().check_signals()?;
        self.depth.set(depth + 1);
        let kind = convert(self, node)?;
        self.depth.set(depth);
        Ok(Located { span, kind })
    }

    fn item(&self, node: &Node<'py>) -> PyResult<Expression> {
        self.located(node, Self::expression, Expr::Unsupported)
    }

    fn items(&self, node: &Node<'py>, field: &str) -> PyResult<Vec<Expression>> {
        each(node, field, |item| self.item(item))
    }

    fn maybe(&self, node: &Node<'py>) -> PyResult<Option<Expression>> {
        (!node.is_none()).then(|| self.item(node)).transpose()
    }

    fn mark_assigned(&self, target: &Expression) {
        match &target.kind {
            Expr::Name(name) => self.names.borrow_mut()[*name].1 = true,
            Expr::Attribute(whole, _) | Expr::Subscript(whole, _) => self.mark_assigned(whole),
            Expr::Tuple(parts) | Expr::List(parts) => parts.iter().for_each(|part| self.mark_assigned(part)),
            _ => {}
        }
    }

    fn target(&self, node: &Node<'py>) -> PyResult<Expression> {
        self.item(node).inspect(|target| self.mark_assigned(target))
    }

    fn statement(&self, node: &Node<'py>) -> PyResult<Stmt> {
        let one = |field: &str| self.item(&node.getattr(field)?);
        let optional = |field: &str| self.maybe(&node.getattr(field)?);
        let target = || self.target(&node.getattr("target")?);
        let kind = type_name(node);
        Ok(match kind.as_str() {
            "Assign" => {
                Stmt::Assign { targets: each(node, "targets", |item| self.target(item))?, value: one("value")? }
            }
            "AugAssign" => {
                Stmt::AugAssign { target: target()?, op: binary(&node.getattr("op")?), value: one("value")? }
            }
            "AnnAssign" => {
                Stmt::AnnAssign { target: target()?, annotation: one("annotation")?, value: optional("value")? }
            }
            "If" if let Some(nodes) = ladder(node)? => {
                let arm = |node: &Node<'py>| {
                    Ok(Arm { test: self.item(&node.getattr("test")?)?, body: self.block(node, "body")? })
                };
                let arms = nodes.iter().map(arm).collect::<PyResult<_>>()?;
                Stmt::Ladder { arms, otherwise: self.block(&nodes[nodes.len() - 1], "orelse")? }
            }
            "If" => {
                Stmt::If { test: one("test")?, body: self.block(node, "body")?, otherwise: self.block(node, "orelse")? }
            }
            "For" | "While" if node.getattr("orelse")?.is_truthy()? => Stmt::Unsupported(format!(
                "'else' clause for '{}' not supported in Quadrants kernels",
                kind.to_lowercase()
            )),
            "For" => Stmt::For { target: one("target")?, iterable: one("iter")?, body: self.block(node, "body")? },
            "While" => Stmt::While { test: one("test")?, body: self.block(node, "body")? },
            "With" => match &each(node, "items", |item| Ok(item.clone()))?[..] {
                [item] if item.getattr("optional_vars")?.is_none() => {
                    Stmt::With { context: self.item(&item.getattr("context_expr")?)?, body: self.block(node, "body")? }
                }
                [_] => Stmt::Unsupported("'with ... as' is not supported in kernels".into()),
                _ => Stmt::Unsupported("'with' in a kernel takes a single context manager".into()),
            },
            "Assert" => {
                let source = node.py().import("ast")?.call_method1("unparse", (node.getattr("test")?,))?.extract()?;
                Stmt::Assert { test: one("test")?, message: optional("msg")?, source }
            }
            "Return" => Stmt::Return(optional("value")?),
            "Expr" => Stmt::Evaluate(one("value")?),
            "Break" => Stmt::Break,
            "Continue" => Stmt::Continue,
            "Pass" => Stmt::Pass,
            "FunctionDef" => Stmt::FunctionDef,
            _ => Stmt::Unsupported(format!("Unsupported node \"{kind}\"")),
        })
    }

    fn expression(&self, node: &Node<'py>) -> PyResult<Expr> {
        let one = |field: &str| self.item(&node.getattr(field)?).map(Box::new);
        let optional = |field: &str| PyResult::Ok(self.maybe(&node.getattr(field)?)?.map(Box::new));
        let clauses = || each(node, "generators", |clause| self.clause(clause));
        Ok(match type_name(node).as_str() {
            "Name" => Expr::Name(self.name(&node.getattr(intern!(node.py(), "id"))?)?),
            "Constant" => Expr::Constant(node.getattr("value")?.unbind()),
            "Attribute" => Expr::Attribute(one("value")?, self.identifier(&node.getattr("attr")?)?.unbind()),
            "Subscript" => Expr::Subscript(one("value")?, one("slice")?),
            "Slice" => Expr::Slice([optional("lower")?, optional("upper")?, optional("step")?]),
            "Call" => {
                let keyword =
                    |item: &Node<'py>| Ok((item.getattr("arg")?.extract()?, self.item(&item.getattr("value")?)?));
                Expr::Call {
                    callee: one("func")?,
                    arguments: self.items(node, "args")?,
                    keywords: each(node, "keywords", keyword)?,
                }
            }
            "Starred" => Expr::Starred(one("value")?),
            "UnaryOp" => {
                let op = match type_name(&node.getattr("op")?).as_str() {
                    "Not" => Unary::Not,
                    "Invert" => Unary::Invert,
                    "USub" => Unary::Negate,
                    _ => Unary::Plus,
                };
                Expr::Unary(op, one("operand")?)
            }
            "BinOp" => Expr::Binary(binary(&node.getattr("op")?), one("left")?, one("right")?),
            "BoolOp" => Expr::Logical {
                is_and: type_name(&node.getattr("op")?) == "And",
                operands: self.items(node, "values")?,
            },
            "Compare" => {
                let ops = each(node, "ops", |op| Ok(comparison(op)))?;
                Expr::Compare(one("left")?, ops.into_iter().zip(self.items(node, "comparators")?).collect())
            }
            "IfExp" => Expr::Conditional { test: one("test")?, then: one("body")?, otherwise: one("orelse")? },
            "NamedExpr" => Expr::Named(Box::new(self.target(&node.getattr("target")?)?), one("value")?),
            "Tuple" => Expr::Tuple(self.items(node, "elts")?),
            "List" => Expr::List(self.items(node, "elts")?),
            "Dict" => Expr::Dict(
                each(node, "keys", |key| self.maybe(key))?.into_iter().zip(self.items(node, "values")?).collect(),
            ),
            "ListComp" | "GeneratorExp" => Expr::Comprehension { key: None, value: one("elt")?, clauses: clauses()? },
            "DictComp" => Expr::Comprehension { key: Some(one("key")?), value: one("value")?, clauses: clauses()? },
            "JoinedStr" => Expr::Text(self.items(node, "values")?),
            "FormattedValue" => {
                let conversion = node.getattr("conversion")?.extract()?;
                Expr::Formatted { value: one("value")?, conversion, spec: optional("format_spec")? }
            }
            kind => Expr::Unsupported(format!("Unsupported node \"{kind}\"")),
        })
    }

    fn clause(&self, node: &Node<'py>) -> PyResult<Clause> {
        let one = |field: &str| self.item(&node.getattr(field)?);
        Ok(Clause { target: one("target")?, iterable: one("iter")?, conditions: self.items(node, "ifs")? })
    }
}
