//! Rust values that are stored in attributes, and typed access to discardable attributes.

use std::marker::PhantomData;

use crate::sys::{Attr, Context, Op};

/// Among the parameters of an [`AttrDef`], `unit` stands for an empty list and for `None`.
pub trait AttrValue: Sized {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c>;

    /// `None` if the attribute is of another kind.
    fn from_attr(attr: Attr) -> Option<Self>;
}

/// The struct of an attribute that ODS defines.
pub trait AttrDef: AttrValue {}

impl AttrValue for () {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        context.unit()
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        attr.is_unit().then_some(())
    }
}

impl AttrValue for i64 {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        context.i64_attr(*self)
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        attr.as_int()
    }
}

impl AttrValue for bool {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        context.i64_attr((*self).into())
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        attr.as_int().map(|number| number != 0)
    }
}

impl AttrValue for String {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        context.string(self)
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        attr.as_str().map(str::to_owned)
    }
}

impl AttrValue for Vec<i64> {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        if self.is_empty() { context.unit() } else { context.i64s(self) }
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        if attr.is_unit() { Some(Vec::new()) } else { attr.as_ints() }
    }
}

impl<T: AttrDef> AttrValue for Vec<T> {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        if self.is_empty() { context.unit() } else { array_of(context, self) }
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        if attr.is_unit() { Some(Vec::new()) } else { attr.as_array()?.into_iter().map(T::from_attr).collect() }
    }
}

impl<T: AttrDef> AttrValue for Option<T> {
    fn to_attr<'c>(&self, context: Context<'c>) -> Attr<'c> {
        self.as_ref().map_or_else(|| context.unit(), |value| value.to_attr(context))
    }

    fn from_attr(attr: Attr) -> Option<Self> {
        if attr.is_unit() { Some(None) } else { T::from_attr(attr).map(Some) }
    }
}

pub fn array_of<'c>(context: Context<'c>, values: &[impl AttrDef]) -> Attr<'c> {
    context.array(&values.iter().map(|value| value.to_attr(context)).collect::<Vec<_>>())
}

/// The name of a discardable attribute, and the type of its value.
pub struct Key<T>(&'static str, PhantomData<T>);

impl<T> Key<T> {
    pub(super) const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }
}

impl Op<'_> {
    pub fn get<T: AttrValue>(self, key: Key<T>) -> Option<T> {
        self.attr(key.0).and_then(T::from_attr)
    }

    pub fn has<T: AttrValue>(self, key: Key<T>) -> bool {
        self.get(key).is_some()
    }

    pub fn set<T: AttrValue>(self, key: Key<T>, value: &T) {
        self.set_attr(key.0, value.to_attr(self.context()));
    }

    pub fn set_flag(self, key: Key<()>, present: bool) {
        self.replace_attr(key.0, present.then(|| self.context().unit()));
    }

    /// Removes the attribute, and returns what it was.
    pub fn remove<T: AttrValue>(self, key: Key<T>) -> Option<T> {
        let value = self.attr(key.0).and_then(T::from_attr)?;
        self.replace_attr(key.0, None);
        Some(value)
    }
}
