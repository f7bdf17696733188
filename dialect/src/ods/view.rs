//! What all views have in common, and the ways to find ops of one type.

use crate::sys::{Op, Value};

pub trait OpView<'c>: Copy + Into<Op<'c>> {
    fn of(op: Op<'c>) -> Option<Self>;
}

macro_rules! op_view {
    ($(#[$doc:meta])* $name:ident, $kind:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name<'c>(Op<'c>);

        impl<'c> $name<'c> {
            pub(super) fn wrap(op: Op<'c>) -> Self {
                Self(op)
            }
        }

        impl<'c> OpView<'c> for $name<'c> {
            fn of(op: Op<'c>) -> Option<Self> {
                op.is($kind).then_some(Self(op))
            }
        }

        impl<'c> std::ops::Deref for $name<'c> {
            type Target = Op<'c>;

            fn deref(&self) -> &Op<'c> {
                &self.0
            }
        }

        impl<'c> From<$name<'c>> for Op<'c> {
            fn from(view: $name<'c>) -> Self {
                view.0
            }
        }
    };
}
pub(super) use op_view;

impl<'c> Op<'c> {
    pub fn dyn_cast<V: OpView<'c>>(self) -> Option<V> {
        V::of(self)
    }

    /// The ops of one type inside this one, in program order.
    pub fn find_all<V: OpView<'c>>(self) -> Vec<V> {
        self.descendants().into_iter().filter_map(V::of).collect()
    }

    /// The ops of one type that this op holds directly, such as the functions of a module.
    pub fn children_of_type<V: OpView<'c>>(self) -> Vec<V> {
        self.blocks().flat_map(|block| block.ops()).filter_map(V::of).collect()
    }

    /// The innermost op of one type that holds this one.
    pub fn parent_of_type<V: OpView<'c>>(self) -> Option<V> {
        self.ancestors().find_map(V::of)
    }
}

impl<'c> Value<'c> {
    /// The op whose result this is, if it is of one type.
    pub fn defining_op<V: OpView<'c>>(self) -> Option<V> {
        self.definition().and_then(V::of)
    }
}
