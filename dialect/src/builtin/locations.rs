use crate::sys::{Context, Location};

type Inner<'c> = melior::ir::Location<'c>;

/// One step of a call chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'c> {
    pub function: &'c str,
    pub file: &'c str,
    pub line: u32,
    pub column: u32,
}

impl<'c> Context<'c> {
    pub fn unknown_location(self) -> Location<'c> {
        self.make_location(|context| Inner::unknown(context.get()))
    }

    pub fn location(self, frame: Frame) -> Location<'c> {
        let (line, column) = (frame.line as usize, frame.column as usize);
        self.make_location(|context| Inner::new(context.get(), frame.file, line, column)).named(frame.function)
    }
}

impl<'c> Location<'c> {
    pub fn context(self) -> Context<'c> {
        Context::of(self.0.context())
    }

    /// This place under a name: that of its function for an op, and that of its variable for the index of a loop.
    pub fn named(self, name: &str) -> Self {
        self.context().make_location(|context| Inner::name(context.get(), name, self.0))
    }

    /// This place, reached through a call at `caller`.
    pub fn called_from(self, caller: Self) -> Self {
        Self(Inner::call_site(self.0, caller.0))
    }

    /// The call chain, outermost first.
    pub fn frames(self) -> Vec<Frame<'c>> {
        let mut frames = Vec::new();
        collect_frames(self.0, "", &mut frames);
        frames
    }
}

fn collect_frames<'c>(location: Inner<'c>, function: &'c str, frames: &mut Vec<Frame<'c>>) {
    if location.is_call_site() {
        collect_frames(location.call_site_caller(), function, frames);
        collect_frames(location.call_site_callee(), function, frames);
    } else if location.is_name() {
        collect_frames(location.name_child_location(), Location::text_of(location.name_value()), frames);
    } else if location.is_file_line_col_range() {
        frames.push(Frame {
            function,
            file: Location::text_of(location.file_line_col_range_filename()),
            line: location.file_line_col_range_start_line() as u32,
            column: location.file_line_col_range_start_column() as u32,
        });
    }
}
