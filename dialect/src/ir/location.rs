use super::{Context, bind, handle, text};
use crate::ffi::*;

handle! {
    /// Where in the user's source an op comes from, with the calls that led there.
    Location(MlirLocation), printed by mlirLocationPrint
}

/// One step of a call chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'c> {
    pub function: &'c str,
    pub file: &'c str,
    pub line: u32,
    pub column: u32,
}

impl<'c> Context<'c> {
    bind! {
        pub fn unknown_location(self) -> Location<'c> = mlirLocationUnknownGet;
    }

    pub fn location(self, frame: Frame) -> Location<'c> {
        let (file, function) = (string_ref(frame.file), string_ref(frame.function));
        // SAFETY: both strings are copied into the context.
        Location::wrap(unsafe {
            mlirLocationNameGet(self.0, function, mlirLocationFileLineColGet(self.0, file, frame.line, frame.column))
        })
    }
}

impl<'c> Location<'c> {
    bind! {
        pub fn context(self) -> Context<'c> = mlirLocationGetContext;
        /// This place, reached through a call at `caller`.
        pub fn called_from(self, caller: Self) -> Self = mlirLocationCallSiteGet;
    }

    /// The call chain, outermost first.
    pub fn frames(self) -> Vec<Frame<'c>> {
        let mut frames = Vec::new();
        self.collect("", &mut frames);
        frames
    }

    fn collect(self, function: &'c str, frames: &mut Vec<Frame<'c>>) {
        // SAFETY: it is read only as the kind that it is, and the context owns identifiers.
        unsafe {
            if mlirLocationIsACallSite(self.0) {
                Self::wrap(mlirLocationCallSiteGetCaller(self.0)).collect(function, frames);
                Self::wrap(mlirLocationCallSiteGetCallee(self.0)).collect(function, frames);
            } else if mlirLocationIsAName(self.0) {
                let function = text(mlirIdentifierStr(mlirLocationNameGetName(self.0)));
                Self::wrap(mlirLocationNameGetChildLoc(self.0)).collect(function, frames);
            } else if mlirLocationIsAFileLineColRange(self.0) {
                frames.push(Frame {
                    function,
                    file: text(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(self.0))),
                    line: mlirLocationFileLineColRangeGetStartLine(self.0) as u32,
                    column: mlirLocationFileLineColRangeGetStartColumn(self.0) as u32,
                });
            }
        }
    }
}
