//! Generates a typed view of each op: a `Copy` wrapper with a constructor, getters and setters, named as in ODS.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::attrs::{enum_name, is_plain_enum, member_name, struct_name, summary};
use crate::records::Record;

/// What an op is called: in IR (`arith.addi`), as a kind (`ArithAddI`), and as a view (`arith::AddIOp`).
pub struct Names {
    in_ir: String,
    kind: Ident,
    module: Ident,
    view: Ident,
}

/// The parts of a view, as they are collected.
#[derive(Default)]
struct View {
    methods: Vec<TokenStream>,
    /// The parameters of `create`, and the calls on an `OpBuilder` that it makes with them.
    parameters: Vec<TokenStream>,
    steps: Vec<TokenStream>,
    /// What `create` then does to the op.
    finish: Vec<TokenStream>,
}

pub fn view(dialect: &str, op: Record) -> (TokenStream, Names) {
    // As in C++, the class of the record `Arith_AddIOp` is `AddIOp`.
    let class = op.name().rsplit('_').next().expect("a name");
    let names = Names {
        in_ir: format!("{dialect}.{}", op.text("opName")),
        kind: format_ident!("{}{}", heck::AsUpperCamelCase(dialect).to_string(), class.trim_end_matches("Op")),
        module: format_ident!("{dialect}"),
        view: format_ident!("{class}"),
    };
    let (Names { kind, view, .. }, doc) = (&names, summary(op));
    // No op that we use has operands whose number is in an attribute.
    let methods = (!has_trait(op, "AttrSizedOperandSegments")).then(|| methods(op, kind));
    let code = quote! {
        op_view!(#doc #view, OpKind::#kind);
        impl<'c> #view<'c> { #methods }
    };
    (code, names)
}

fn has_trait(op: Record, name: &str) -> bool {
    op.records("traits").any(|record| record.is(name))
}

/// A constraint without the effects that `Arg<...>` and `Res<...>` add to it.
fn undecorated<'r>((name, record): (&'r str, Record<'r>)) -> (&'r str, Record<'r>) {
    (name, record.record("constraint").unwrap_or(record))
}

fn methods(op: Record, kind: &Ident) -> TokenStream {
    let arguments: Vec<_> = op.dag("arguments").into_iter().map(undecorated).collect();
    let operands: Vec<_> = arguments.iter().copied().filter(|(_, record)| !record.is("Attr")).collect();
    let mut view = View::default();
    view.add_results(op, &operands);
    for (name, record) in arguments {
        match operands.iter().position(|&(other, _)| other == name) {
            Some(position) => view.add_operand(position, &operands),
            None => view.add_attribute(name, record),
        }
    }
    for (position, (name, region)) in op.dag("regions").into_iter().enumerate() {
        view.add_region(position, name, region);
    }
    let View { methods, parameters, steps, finish } = view;
    quote! {
        /// Builds the op from its result types, operands and required attributes. A region of one block gets an empty one.
        pub fn create(builder: Builder<'c>, #(#parameters),*) -> Self {
            let context = builder.context();
            let op = builder.create(OpKind::#kind) #(#steps)* .build();
            #(#finish)*
            Self(op)
        }
        #(#methods)*
    }
}

impl View {
    fn add_results(&mut self, op: Record, operands: &[(&str, Record)]) {
        let results: Vec<_> = op.dag("results").into_iter().map(undecorated).collect();
        for (position, &(name, constraint)) in results.iter().enumerate() {
            if constraint.is("Variadic") {
                self.parameters.push(quote!(result_types: &[Type<'c>]));
                self.steps.push(quote!(.results(result_types)));
                continue;
            }
            let name = member_name(if results.len() == 1 { "result" } else { name });
            self.methods.push(quote!(pub fn #name(self) -> Value<'c> { self.0.result(#position) }));
            let ty = if let Some(bits) = constraint.number("bitwidth").filter(|_| constraint.is("I")) {
                quote!(context.int(#bits as u32))
            } else if has_trait(op, "SameOperandsAndResultType") {
                let first = member_name(operands[0].0);
                quote!(#first.ty())
            } else {
                let parameter = format_ident!("{name}_type");
                self.parameters.push(quote!(#parameter: Type<'c>));
                quote!(#parameter)
            };
            self.steps.push(quote!(.results(&[#ty])));
        }
    }

    fn add_operand(&mut self, position: usize, operands: &[(&str, Record)]) {
        let is_variadic = |(_, record): &&(&str, Record)| record.is("Variadic");
        let name = member_name(operands[position].0);
        let (variadic, variadic_before) =
            (operands.iter().filter(is_variadic).count(), operands[..position].iter().filter(is_variadic).count());
        let (single, single_before) = (operands.len() - variadic, position - variadic_before);
        // Where an op has several variadic operands, they all have the same length.
        let length = quote!((self.0.operand_count() - #single) / #variadic);
        let start = if variadic_before == 0 {
            quote!(#position)
        } else {
            quote!(#single_before + #variadic_before * (#length))
        };
        if is_variadic(&&operands[position]) {
            self.parameters.push(quote!(#name: &[Value<'c>]));
            self.steps.push(quote!(.operands(#name)));
            self.methods.push(quote! {
                pub fn #name(self) -> Vec<Value<'c>> {
                    (#start..).take(#length).map(|position| self.0.operand(position)).collect()
                }
            });
        } else {
            let setter = format_ident!("set_{name}");
            self.parameters.push(quote!(#name: Value<'c>));
            self.steps.push(quote!(.operands(&[#name])));
            self.methods.push(quote! {
                pub fn #name(self) -> Value<'c> { self.0.operand(#start) }
                pub fn #setter(self, value: Value<'c>) -> Self { self.0.set_operand(#start, value); self }
            });
        }
    }

    fn add_attribute(&mut self, key: &str, constraint: Record) {
        let (name, default) = (member_name(key), constraint.text("defaultValue").parse::<i64>().ok());
        let setter = format_ident!("set_{name}");
        if constraint.is("UnitAttr") {
            return self.methods.push(quote! {
                pub fn #name(self) -> bool { self.0.attr(#key).is_some() }
                pub fn #setter(self, value: bool) -> Self {
                    self.0.replace_attr(#key, value.then(|| self.0.context().unit()));
                    self
                }
            });
        }
        // The rest, such as fast-math flags, are optional, and have methods on `Op` where we need them.
        let Some(Conversion { owned, borrowed, read, write }) = Conversion::of(constraint) else { return };
        let is_optional = constraint.number("isOptional") == Some(1);
        let found = quote!(self.0.attr(#key).and_then(#read));
        self.methods.push(match default {
            Some(default) => quote!(pub fn #name(self) -> #owned { #found.unwrap_or(#default) }),
            None if is_optional => quote!(pub fn #name(self) -> Option<#owned> { #found }),
            None => quote!(pub fn #name(self) -> #owned { #found.expect(concat!("the attribute ", #key)) }),
        });
        if is_optional {
            return self.methods.push(quote! {
                pub fn #setter(self, value: Option<#borrowed>) -> Self {
                    let context = self.0.context();
                    self.0.replace_attr(#key, value.map(|value| #write));
                    self
                }
            });
        }
        self.parameters.push(quote!(#name: #borrowed));
        self.steps.push(quote!(.attr(#key, { let value = #name; #write })));
        self.methods.push(quote! {
            pub fn #setter(self, value: #borrowed) -> Self {
                let context = self.0.context();
                self.0.set_attr(#key, #write);
                self
            }
        });
    }

    fn add_region(&mut self, position: usize, name: &str, region: Record) {
        let block = member_name(&if name == "region" { "body".into() } else { name.replace("Region", "Block") });
        if region.is("VariadicRegion") {
            let count = format_ident!("{block}_count");
            self.parameters.push(quote!(#count: usize));
            self.steps.push(quote!(.regions(#count)));
            self.finish.push(quote!((#position..op.region_count()).for_each(|at| _ = op.region(at).add_block(&[]));));
            return self.methods.push(quote! {
                pub fn #block(self) -> Vec<Block<'c>> {
                    (#position..self.0.region_count()).map(|position| self.0.body(position)).collect()
                }
            });
        }
        self.steps.push(quote!(.regions(1)));
        self.methods.push(if region.is("SizedRegion") {
            self.finish.push(quote!(op.region(#position).add_block(&[]);));
            quote!(pub fn #block(self) -> Block<'c> { self.0.body(#position) })
        } else {
            quote! {
                /// The first block of the region, if it has any.
                pub fn #block(self) -> Option<Block<'c>> { self.0.region(#position).entry() }
            }
        });
    }
}

/// How an attribute of an op becomes a Rust value and back.
struct Conversion {
    owned: TokenStream,
    borrowed: TokenStream,
    /// A function from an `Attr` to an `Option` of the owned type.
    read: TokenStream,
    /// An expression of `value` and `context`.
    write: TokenStream,
}

impl Conversion {
    fn of(constraint: Record) -> Option<Self> {
        let new = |owned, borrowed, read, write| Some(Self { owned, borrowed, read, write });
        let through_trait =
            |owned, borrowed| new(owned, borrowed, quote!(AttrValue::from_attr), quote!(value.to_attr(context)));
        if is_plain_enum(constraint) {
            let name = enum_name(constraint);
            return through_trait(quote!(#name), quote!(#name));
        } else if constraint.is("Qd_Attr") {
            let name = struct_name(constraint);
            return through_trait(quote!(#name), quote!(&#name));
        } else if let Some(element) = constraint.record("elementAttr").filter(|element| element.is("Qd_Attr")) {
            let name = struct_name(element);
            return new(
                quote!(Vec<#name>),
                quote!(&[#name]),
                quote!(AttrValue::from_attr),
                quote!(array_of(context, value)),
            );
        } else if let Some(inner) = constraint.record("baseAttr") {
            return Self::of(inner);
        }
        match constraint.text("storageType").trim_start_matches("::mlir::") {
            "IntegerAttr" if constraint.is("I64Attr") => through_trait(quote!(i64), quote!(i64)),
            "FloatAttr" if constraint.name() == "F64Attr" => {
                new(quote!(f64), quote!(f64), quote!(Attr::as_float), quote!(context.float(64).float_attr(value)))
            }
            "StringAttr" => new(quote!(&'c str), quote!(&str), quote!(Attr::as_str), quote!(context.string(value))),
            "FlatSymbolRefAttr" => {
                new(quote!(&'c str), quote!(&str), quote!(Attr::as_str), quote!(context.symbol(value)))
            }
            "TypeAttr" => new(quote!(Type<'c>), quote!(Type<'c>), quote!(Attr::as_type), quote!(value.attr())),
            "DenseI32ArrayAttr" => {
                new(quote!(Vec<i64>), quote!(&[i32]), quote!(Attr::as_ints), quote!(context.i32s(value)))
            }
            "DenseI64ArrayAttr" => {
                new(quote!(Vec<i64>), quote!(&[i64]), quote!(Attr::as_ints), quote!(context.i64s(value)))
            }
            "TypedAttr" => new(quote!(Attr<'c>), quote!(Attr<'c>), quote!(Some), quote!(value)),
            _ => None,
        }
    }
}

/// The two enums over all ops.
pub fn kinds(ops: &[Names]) -> TokenStream {
    let kinds: Vec<_> = ops.iter().map(|op| &op.kind).collect();
    let names: Vec<_> = ops.iter().map(|op| &op.in_ir).collect();
    let views: Vec<_> = ops.iter().map(|Names { module, view, .. }| quote!(#module::#view)).collect();
    quote! {
        /// Which op an [`Op`] is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpKind {
            #(#kinds,)*
            /// An op of another dialect, such as `llvm` or `spirv`. Those are known by [`Op::name`].
            Foreign,
        }

        impl OpKind {
            pub const ALL: &[Self] = &[#(Self::#kinds),*];

            pub fn from_name(name: &str) -> Self {
                match name { #(#names => Self::#kinds,)* _ => Self::Foreign }
            }

            pub fn name(self) -> &'static str {
                match self { #(Self::#kinds => #names,)* Self::Foreign => "" }
            }
        }

        /// An op as its typed view, to `match` on.
        #[derive(Clone, Copy)]
        pub enum TypedOp<'c> {
            #(#kinds(#views<'c>),)*
            Foreign(Op<'c>),
        }

        impl<'c> Op<'c> {
            pub fn typed(self) -> TypedOp<'c> {
                match self.kind() {
                    #(OpKind::#kinds => TypedOp::#kinds(#views::wrap(self)),)*
                    OpKind::Foreign => TypedOp::Foreign(self),
                }
            }
        }
    }
}
