use super::{Context, handle, text};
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
    pub fn unknown_location(self) -> Location<'c> {
        Location::wrap(unsafe { mlirLocationUnknownGet(self.0) })
    }

    pub fn location(self, frame: Frame) -> Location<'c> {
        let position = unsafe { mlirLocationFileLineColGet(self.0, string_ref(frame.file), frame.line, frame.column) };
        Location::wrap(unsafe { mlirLocationNameGet(self.0, string_ref(frame.function), position) })
    }
}

impl<'c> Location<'c> {
    pub fn context(self) -> Context<'c> {
        Context::wrap(unsafe { mlirLocationGetContext(self.0) })
    }

    /// This place, reached through a call at `caller`.
    pub fn called_from(self, caller: Self) -> Self {
        Self::wrap(unsafe { mlirLocationCallSiteGet(self.0, caller.0) })
    }

    /// The call chain, outermost first.
    pub fn frames(self) -> Vec<Frame<'c>> {
        let mut frames = Vec::new();
        self.collect("", &mut frames);
        frames
    }

    fn collect(self, function: &'c str, frames: &mut Vec<Frame<'c>>) {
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
