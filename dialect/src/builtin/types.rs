use melior::ir::TypeLike;
use melior::ir::r#type::{FunctionType, IntegerType};

use super::terminated;
use crate::sys::{Context, Type};

impl<'c> Context<'c> {
    pub fn int(self, bits: u32) -> Type<'c> {
        self.make_type(|context| IntegerType::new(context.get(), bits).into())
    }

    pub fn float(self, bits: u32) -> Type<'c> {
        self.make_type(|context| match bits {
            16 => melior::ir::Type::float16(context.get()),
            32 => melior::ir::Type::float32(context.get()),
            64 => melior::ir::Type::float64(context.get()),
            _ => panic!("no float has {bits} bits"),
        })
    }

    pub fn index(self) -> Type<'c> {
        self.make_type(|context| melior::ir::Type::index(context.get()))
    }

    /// `!llvm.ptr`.
    pub fn pointer(self) -> Type<'c> {
        self.pointer_in(0)
    }

    /// `!llvm.ptr<space>`.
    pub fn pointer_in(self, space: u32) -> Type<'c> {
        self.make_type(|context| {
            let context = context.get();
            context.get_or_load_dialect("llvm");
            melior::dialect::llvm::r#type::pointer(context, space)
        })
    }

    pub fn function(self, inputs: &[Type<'c>], results: &[Type<'c>]) -> Type<'c> {
        let inner = |types: &[Type<'c>]| types.iter().map(|ty| ty.0).collect::<Vec<_>>();
        let (inputs, results) = (inner(inputs), inner(results));
        self.make_type(|context| FunctionType::new(context.get(), &inputs, &results).into())
    }

    /// For types of the dialects that have no constructors here.
    pub fn parse_type(self, text: &str) -> Type<'c> {
        self.make_type(|context| terminated(text, |text| melior::ir::Type::parse(context.get(), text)).expect(text))
    }
}

impl<'c> Type<'c> {
    /// The size of a dimension that is only known at run time.
    pub const DYNAMIC: i64 = i64::MIN;

    pub fn context(self) -> Context<'c> {
        Context::of(self.0.context())
    }

    pub fn vector(self, lanes: usize) -> Self {
        assert!(lanes > 0 && self.shaped().is_none(), "there is no vector of {lanes} {self}");
        Self(melior::ir::Type::vector(&[lanes as u64], self.0))
    }

    /// The dimensions of a memory or a vector; none for a scalar.
    pub fn shape(self) -> Vec<i64> {
        self.shaped().map(|(sizes, _)| sizes.collect()).unwrap_or_default()
    }

    /// The number of scalars in a type of static shape.
    pub fn element_count(self) -> i64 {
        self.shaped().map_or(1, |(sizes, _)| sizes.product())
    }

    /// The length of a vector.
    pub fn lanes(self) -> Option<usize> {
        self.0.is_vector().then(|| self.element_count() as usize)
    }

    /// The element type of a memory or a vector; a scalar type is its own.
    pub fn element(self) -> Self {
        self.shaped().map_or(self, |(_, element)| element)
    }

    /// `element`, with as many lanes as `self` has.
    pub fn with_element(self, element: Self) -> Self {
        self.lanes().map_or(element, |lanes| element.vector(lanes))
    }

    /// Whether the elements are floats.
    pub fn is_float(self) -> bool {
        self.element().0.is_float()
    }

    /// Whether the elements are integers.
    pub fn is_int(self) -> bool {
        self.element().0.is_integer()
    }

    /// The width of an element.
    pub fn bits(self) -> u32 {
        let element = self.element().0;
        if element.is_float() {
            return element.float_width();
        }
        IntegerType::try_from(element).unwrap_or_else(|_| panic!("{self} has no width")).width()
    }

    /// The bytes that an element takes in memory.
    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }

    /// The result types of a function type.
    pub fn results(self) -> Vec<Self> {
        let function = FunctionType::try_from(self.0).expect("a function type");
        (0..function.result_count()).flat_map(|position| function.result(position)).map(Self).collect()
    }
}
