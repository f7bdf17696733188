//! From the nodes of Python's `ast` module.

use std::cell::{Cell, RefCell};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_dialect::Compare;

use super::names::Names;
use super::operators::{Binary, Unary};
use super::tree::{
    Arm, Clause, Comparison, Definition, Expr, Expression, Jumps, Located, LoopBody, MOST_NESTED, Name, Nested, Span,
    Statement, Stmt,
};
use crate::bridge::{Bridge, type_name};

type Node<'py> = Bound<'py, PyAny>;

/// The tree is dropped by recursion too, on any thread, where the stack cannot be checked.
const DEEPEST_NESTING: usize = 600;

pub fn definition<'py>(
    node: &Node<'py>,
    parameters: &[Bound<'py, PyString>],
    class_name: &str,
) -> PyResult<Definition> {
    let converter = Converter::new(class_name.trim_start_matches('_'), 0);
    let parameters = converter.parameters(parameters.iter().map(|name| name.as_any().clone()))?;
    let body = converter.block(node, "body")?;
    converter.finish(node, parameters, body)
}

/// Why a kind of node has no meaning in a kernel, and what to write.
fn refusal(node: &Node) -> PyResult<String> {
    Bridge::get(node.py())?.call(node.py(), "refused_syntax", (node,))?.extract()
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
    names: RefCell<Names<'py>>,
    /// Those that have been met in the body of the innermost loop.
    jumps: Cell<Jumps>,
    depth: Cell<usize>,
}

impl<'n, 'py> Converter<'n, 'py> {
    fn new(class_name: &'n str, depth: usize) -> Self {
        Self { class_name, names: RefCell::default(), jumps: Cell::default(), depth: depth.into() }
    }

    fn parameters(&self, names: impl Iterator<Item = Node<'py>>) -> PyResult<Vec<Name>> {
        names.map(|text| self.name(&text).inspect(|&name| self.names.borrow_mut().declare(name))).collect()
    }

    fn finish(self, node: &Node<'py>, parameters: Vec<Name>, body: Vec<Statement>) -> PyResult<Definition> {
        let (names, usage) = self.names.into_inner().finish();
        Ok(Definition { span: span(node)?, body, parameters, names, usage, class_name: self.class_name.into() })
    }

    /// An interned identifier. Inside a class, a private one gets the class's name, as it does in Python.
    fn identifier(&self, text: &Node<'py>) -> PyResult<Bound<'py, PyString>> {
        let name = text.cast::<PyString>()?.to_str()?;
        if name.starts_with("__") && !name.ends_with("__") && !self.class_name.is_empty() {
            return Ok(PyString::intern(text.py(), &format!("_{}{name}", self.class_name)));
        }
        Ok(PyString::intern(text.py(), name))
    }

    fn name(&self, text: &Node<'py>) -> PyResult<Name> {
        let text = self.identifier(text)?;
        Ok(self.names.borrow_mut().find(text))
    }

    fn statements(&self, nodes: &Node<'py>) -> PyResult<Vec<Statement>> {
        nodes.try_iter()?.map(|statement| self.located(&statement?, Self::statement, Stmt::Unsupported)).collect()
    }

    fn block(&self, node: &Node<'py>, field: &str) -> PyResult<Vec<Statement>> {
        self.scoped(|| self.statements(&node.getattr(field)?))
    }

    fn scoped<T>(&self, convert: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let block = self.names.borrow().enter();
        convert().inspect(|_| self.names.borrow_mut().leave(block))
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

    fn mark_part_assigned(&self, target: &Expression) {
        match &target.kind {
            Expr::Name(name) => self.names.borrow_mut().assign_part(*name),
            Expr::Attribute(whole, _) | Expr::Subscript(whole, _) => self.mark_part_assigned(whole),
            _ => {}
        }
    }

    /// The target of an assignment, a loop or a comprehension. `bind` gets the text of each plain name in it.
    fn pattern(&self, node: &Node<'py>, bind: &dyn Fn(&Node<'py>) -> PyResult<Name>) -> PyResult<Expression> {
        let kind = match type_name(node).as_str() {
            "Name" => Expr::Name(bind(&node.getattr(intern!(node.py(), "id"))?)?),
            "Tuple" | "List" => Expr::Tuple(each(node, "elts", |part| self.pattern(part, bind))?),
            "Starred" => Expr::Starred(self.pattern(&node.getattr("value")?, bind)?.into()),
            _ => return self.item(node).inspect(|target| self.mark_part_assigned(target)),
        };
        Ok(Located { span: span(node)?, kind })
    }

    fn assigned(&self, text: &Node<'py>) -> PyResult<Name> {
        self.name(text).inspect(|&name| self.names.borrow_mut().assign(name))
    }

    fn target(&self, node: &Node<'py>) -> PyResult<Expression> {
        self.pattern(node, &|text| self.assigned(text))
    }

    fn loop_body(&self, node: &Node<'py>) -> PyResult<LoopBody> {
        let outer = self.jumps.take();
        let (statements, jumps) = (self.block(node, "body")?, self.jumps.get());
        self.jumps.set(Jumps { returns: outer.returns || jumps.returns, ..outer });
        Ok(LoopBody { statements, jumps, otherwise: Vec::new() })
    }

    fn for_loop(&self, node: &Node<'py>) -> PyResult<Stmt> {
        let iterable = self.item(&node.getattr("iter")?)?;
        let declare = |text: &Node<'py>| self.name(text).inspect(|&name| self.names.borrow_mut().declare(name));
        let (target, body) =
            self.scoped(|| Ok((self.pattern(&node.getattr("target")?, &declare)?, self.loop_body(node)?)))?;
        Ok(Stmt::For { target, iterable, body: LoopBody { otherwise: self.block(node, "orelse")?, ..body } })
    }

    /// A `lambda` or a `def`. The error is why a kernel cannot have it.
    fn nested(&self, node: &Node<'py>) -> PyResult<Result<Nested, String>> {
        let described = Bridge::get(node.py())?.call(node.py(), "nested_function", (node,))?;
        if let Ok(reason) = described.extract() {
            return Ok(Err(reason));
        }
        let (name, parameters, defaults, body): (String, Vec<Node>, Vec<(String, Node)>, Node) = described.extract()?;
        let defaults =
            defaults.into_iter().map(|(name, value)| Ok((name, self.item(&value)?))).collect::<PyResult<_>>()?;
        let inner = Converter::new(self.class_name, self.depth.get());
        let (parameters, body) = (inner.parameters(parameters.into_iter())?, inner.statements(&body)?);
        self.names.borrow_mut().enclose(&mut inner.names.borrow_mut());
        Ok(Ok(Nested { name, definition: Py::new(node.py(), inner.finish(node, parameters, body)?)?, defaults }))
    }

    fn jump(&self, statement: Stmt, mark: fn(&mut Jumps) -> &mut bool) -> Stmt {
        let mut jumps = self.jumps.get();
        *mark(&mut jumps) = true;
        self.jumps.set(jumps);
        statement
    }

    fn statement(&self, node: &Node<'py>) -> PyResult<Stmt> {
        let one = |field: &str| self.item(&node.getattr(field)?);
        let optional = |field: &str| self.maybe(&node.getattr(field)?);
        let target = || self.target(&node.getattr("target")?);
        Ok(match type_name(node).as_str() {
            "Assign" => {
                Stmt::Assign { value: one("value")?, targets: each(node, "targets", |item| self.target(item))? }
            }
            "AugAssign" => {
                if type_name(&node.getattr("target")?) == "Name" {
                    one("target")?; // It is read too.
                }
                Stmt::AugAssign { op: binary(&node.getattr("op")?), value: one("value")?, target: target()? }
            }
            "AnnAssign" => {
                Stmt::AnnAssign { annotation: one("annotation")?, value: optional("value")?, target: target()? }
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
            "For" => self.for_loop(node)?,
            "While" => {
                let (test, body) = (one("test")?, self.loop_body(node)?);
                Stmt::While { test, body: LoopBody { otherwise: self.block(node, "orelse")?, ..body } }
            }
            "Match" => match Bridge::get(node.py())?.call(node.py(), "match_as_branches", (node,))? {
                reason if reason.is_instance_of::<PyString>() => Stmt::Unsupported(reason.extract()?),
                statements => Stmt::Sequence(self.statements(&statements)?),
            },
            "With" => match &each(node, "items", |item| Ok(item.clone()))?[..] {
                [item] if item.getattr("optional_vars")?.is_none() => {
                    Stmt::With { context: self.item(&item.getattr("context_expr")?)?, body: self.block(node, "body")? }
                }
                [_] => Stmt::Unsupported("A kernel has no use for 'with ... as'; open files outside it".into()),
                _ => Stmt::Unsupported("'with' in a kernel takes a single context manager; nest them".into()),
            },
            "Assert" => {
                let source = node.py().import("ast")?.call_method1("unparse", (node.getattr("test")?,))?.extract()?;
                Stmt::Assert { test: one("test")?, message: optional("msg")?, source }
            }
            "Return" => self.jump(Stmt::Return(optional("value")?), |jumps| &mut jumps.returns),
            "Expr" => Stmt::Evaluate(one("value")?),
            "Break" => self.jump(Stmt::Break, |jumps| &mut jumps.breaks),
            "Continue" => self.jump(Stmt::Continue, |jumps| &mut jumps.continues),
            "Pass" => Stmt::Pass,
            "FunctionDef" => {
                let target = Located { span: span(node)?, kind: Expr::Name(self.assigned(&node.getattr("name")?)?) };
                self.nested(node)?.map_or_else(Stmt::Unsupported, |nested| Stmt::FunctionDef(target, nested))
            }
            "Nonlocal" => {
                let mark =
                    |text: &Node<'py>| self.name(text).inspect(|&name| self.names.borrow_mut().mark_nonlocal(name));
                Stmt::Nonlocal(each(node, "names", mark)?)
            }
            _ => Stmt::Unsupported(refusal(node)?),
        })
    }

    fn expression(&self, node: &Node<'py>) -> PyResult<Expr> {
        let one = |field: &str| self.item(&node.getattr(field)?).map(Box::new);
        let optional = |field: &str| PyResult::Ok(self.maybe(&node.getattr(field)?)?.map(Box::new));
        Ok(match type_name(node).as_str() {
            "Name" => {
                let name = self.name(&node.getattr(intern!(node.py(), "id"))?)?;
                self.names.borrow_mut().read(name);
                Expr::Name(name)
            }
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
                let (left, rights) = (one("left")?, each(node, "comparators", |right| Ok(right.clone()))?);
                let link = |(op, right): (Comparison, Node<'py>)| match op {
                    // Only its items matter here, so a set is as good as a tuple.
                    Comparison::In { .. } if type_name(&right) == "Set" => {
                        Ok((op, Located { span: span(&right)?, kind: Expr::Tuple(self.items(&right, "elts")?) }))
                    }
                    _ => Ok((op, self.item(&right)?)),
                };
                Expr::Compare(left, ops.into_iter().zip(rights).map(link).collect::<PyResult<_>>()?)
            }
            "IfExp" => Expr::Conditional { test: one("test")?, then: one("body")?, otherwise: one("orelse")? },
            "NamedExpr" => {
                let value = one("value")?;
                Expr::Named(Box::new(self.target(&node.getattr("target")?)?), value)
            }
            "Lambda" => self.nested(node)?.map_or_else(Expr::Unsupported, Expr::Lambda),
            "Tuple" => Expr::Tuple(self.items(node, "elts")?),
            "List" => Expr::List(self.items(node, "elts")?),
            "Dict" => Expr::Dict(
                each(node, "keys", |key| self.maybe(key))?.into_iter().zip(self.items(node, "values")?).collect(),
            ),
            "ListComp" | "GeneratorExp" | "DictComp" => self.comprehension(node)?,
            "JoinedStr" => Expr::Text(self.items(node, "values")?),
            "FormattedValue" => {
                let conversion = node.getattr("conversion")?.extract()?;
                Expr::Formatted { value: one("value")?, conversion, spec: optional("format_spec")? }
            }
            _ => Expr::Unsupported(refusal(node)?),
        })
    }

    /// Its variables are its own, as in Python.
    fn comprehension(&self, node: &Node<'py>) -> PyResult<Expr> {
        let own = RefCell::new(Vec::new());
        let declare = |text: &Node<'py>| {
            let (text, mut names) = (self.identifier(text)?, self.names.borrow_mut());
            let name = names.add(text);
            names.declare(name);
            own.borrow_mut().push(name);
            Ok(name)
        };
        let clause = |clause: &Node<'py>| {
            let iterable = self.item(&clause.getattr("iter")?)?;
            let target = self.pattern(&clause.getattr("target")?, &declare)?;
            Ok(Clause { target, iterable, conditions: self.items(clause, "ifs")? })
        };
        let (clauses, kind) = (each(node, "generators", clause)?, type_name(node));
        let one = |field: &str| self.item(&node.getattr(field)?).map(Box::new);
        let (key, value) = if kind == "DictComp" { (Some(one("key")?), one("value")?) } else { (None, one("elt")?) };
        own.take().into_iter().for_each(|name| self.names.borrow_mut().retire(name));
        Ok(Expr::Comprehension { key, value, clauses, is_lazy: kind == "GeneratorExp" })
    }
}
