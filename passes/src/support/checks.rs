//! Building `qd.assert` ops, and what the runtime is told when one fails.

use qd_abi::blocks::Site;
use qd_abi::control::Report;
use qd_abi::message::check_message;
use qd_dialect::{Builder, Compare, Location, Value, qd};

/// The first index of an axis, and the one past its last.
pub type Range<'c> = (Value<'c>, Value<'c>);

pub fn all_inside<'c>(b: Builder<'c>, indices: &[Value<'c>], ranges: &[Range<'c>]) -> Value<'c> {
    let mut all = b.bool(true);
    for (&index, &(first, end)) in indices.iter().zip(ranges) {
        let is = |how, limit| b.compare(how, index, b.resize(limit, index.ty().bits(), true));
        all = b.and(all, b.and(is(Compare::Ge, first), is(Compare::Lt, end)));
    }
    all
}

/// Ends the launch unless each index lies in its range. `what` names the memory in the message.
pub fn check_indices<'c>(b: Builder<'c>, what: &str, indices: &[Value<'c>], ranges: &[Range<'c>]) {
    let list = |item: &str| vec![item; indices.len()].join(", ");
    let what = what.replace(['{', '}'], "");
    let detail = format!("got index [{}] for {what}, which spans [{}]", list("{index}"), list("{first}:{end}"));
    let values: Vec<_> = indices.iter().copied().chain(ranges.iter().flat_map(|&(first, end)| [first, end])).collect();
    check(b, all_inside(b, indices, ranges), "Out of bound access", &detail, &values);
}

/// Ends the launch unless a condition holds. Each `{name}` in the detail stands for the next of the integers.
pub fn check<'c>(b: Builder<'c>, holds: Value<'c>, title: &str, detail: &str, values: &[Value<'c>]) {
    let message = check_message(title, detail, values.iter().map(|value| value.ty().bits()));
    qd::AssertOp::create(b, holds, &message, values);
}

/// The call chain of a location, as an attribute.
pub fn site_of(location: Location) -> qd::SiteAttr {
    let frames = location.frames().into_iter().map(|frame| qd::FrameAttr {
        function: frame.function.to_owned(),
        file: frame.file.to_owned(),
        line: frame.line.into(),
    });
    qd::SiteAttr { frames: frames.collect() }
}

/// A call chain in the form that the runtime reports.
pub fn runtime_site(site: qd::SiteAttr) -> Site {
    site.frames.into_iter().map(|frame| (frame.function, frame.file, frame.line as u32)).collect()
}

/// The bytes that a failed check hands to the runtime.
pub fn report(message: &str, site: qd::SiteAttr) -> String {
    Report { message: message.to_owned(), frames: runtime_site(site) }.encode()
}
