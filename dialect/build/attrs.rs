//! Generates an enum for each ODS enum, a struct for each `qd` attribute, and a key for each discardable attribute.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::records::{Record, Records};

pub fn definitions(records: &Records) -> TokenStream {
    let enums = records.instances("EnumInfo").filter(|&info| is_plain_enum(info)).map(enumeration);
    let structs = records.instances("Qd_Attr").map(structure);
    let keys: Vec<_> = records.instances("Qd_Discardable").map(key).collect();
    let keys = (!keys.is_empty()).then(|| {
        quote! {
            /// The keys of the `qd.*` attributes that ops of other dialects may carry.
            pub mod keys {
                use super::*;
                #(#keys)*
            }
        }
    });
    quote!(#(#enums)* #(#structs)* #keys)
}

/// Whether it is an enum that has one case at a time, unlike a set of flags.
pub fn is_plain_enum(record: Record) -> bool {
    record.is("EnumInfo") && !record.is("BitEnumBase")
}

pub fn enum_name(info: Record) -> Ident {
    format_ident!("{}", info.text("className"))
}

pub fn struct_name(attribute: Record) -> Ident {
    format_ident!("{}", attribute.text("cppClassName"))
}

/// A name from ODS as a field, a method or a parameter.
pub fn member_name(name: &str) -> Ident {
    match name {
        "type" => format_ident!("ty"),
        "in" => format_ident!("input"),
        _ => format_ident!("{}", name.to_snake_case()),
    }
}

/// A record's summary as a doc comment.
pub fn summary(record: Record) -> TokenStream {
    let text = format!(" {}", record.text("summary").replace(['[', ']', '<', '>'], ""));
    quote!(#[doc = #text])
}

fn enumeration(info: Record) -> TokenStream {
    let (name, doc) = (enum_name(info), summary(info));
    let bits = info.number("bitwidth").expect("the width of an enum") as u32;
    let case = |case: Record| (format_ident!("{}", case.text("symbol").to_upper_camel_case()), case.number("value"));
    let (cases, values): (Vec<_>, Vec<_>) = info.records("enumerants").map(case).unzip();
    quote! {
        #doc
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum #name { #[default] #(#cases),* }

        impl AttrValue for #name {
            fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
                context.int(#bits).int_attr(match self { #(Self::#cases => #values),* })
            }

            fn from_attr(attr: Attr) -> Option<Self> {
                match attr.as_int()? { #(#values => Some(Self::#cases),)* _ => None }
            }
        }
    }
}

/// The Rust type of a parameter, and its default.
fn parameter_type(parameter: Record) -> (TokenStream, TokenStream) {
    let declared = || parameter.text("defaultValue").parse().expect("a number or a truth value");
    let ty = if parameter.is("Qd_IntParameter") {
        return (quote!(i64), declared());
    } else if parameter.is("Qd_FlagParameter") {
        return (quote!(bool), declared());
    } else if parameter.is("Qd_TextParameter") {
        quote!(String)
    } else if parameter.is("Qd_IntsParameter") {
        quote!(Vec<i64>)
    } else if let Some(inner) = parameter.record("nested").map(struct_name) {
        quote!(Option<#inner>)
    } else if let Some(element) = parameter.record("element").map(struct_name) {
        quote!(Vec<#element>)
    } else {
        let name = enum_name(parameter.record("enum").expect("a kind of parameter that QdAttrs.td defines"));
        quote!(#name)
    };
    (ty, quote!(Default::default()))
}

fn structure(attribute: Record) -> TokenStream {
    let (name, doc, full_name) = (struct_name(attribute), summary(attribute), attribute.text("attrName"));
    let parameters = attribute.dag("parameters");
    let fields: Vec<_> = parameters.iter().map(|(name, _)| member_name(name)).collect();
    let docs = parameters.iter().map(|&(_, parameter)| summary(parameter));
    let (types, defaults): (Vec<_>, Vec<_>) = parameters.iter().map(|&(_, record)| parameter_type(record)).unzip();
    quote! {
        #doc
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct #name { #(#docs pub #fields: #types),* }

        impl Default for #name {
            fn default() -> Self {
                Self { #(#fields: #defaults),* }
            }
        }

        impl AttrDef for #name {}

        impl AttrValue for #name {
            fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
                Attr::from_parameters(#full_name, context.array(&[#(self.#fields.to_attr(context)),*]))
            }

            fn from_attr(attr: Attr) -> Option<Self> {
                let mut parameters = attr.parameters(#full_name)?.as_array()?.into_iter();
                Some(Self { #(#fields: AttrValue::from_attr(parameters.next()?)?),* })
            }
        }
    }
}

fn key(attribute: Record) -> TokenStream {
    let constant = format_ident!("{}", attribute.name().trim_start_matches("Qd_"));
    let ty = match attribute.text("cppType") {
        "UnitAttr" => quote!(()),
        "IntegerAttr" => quote!(i64),
        "StringAttr" | "FlatSymbolRefAttr" => quote!(String),
        own => own.parse().expect("the name of a struct"),
    };
    let (name, doc) = (attribute.text("name"), summary(attribute));
    quote!(#doc pub const #constant: Key<#ty> = Key::new(#name);)
}
