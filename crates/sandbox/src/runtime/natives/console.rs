//! Writes to the run's log.

use rquickjs::{Ctx, Object, Result};

use crate::runtime::convert::Text;
use crate::runtime::host::Host;
use crate::source_map::map_stack;

pub fn add(natives: &Object) -> Result<()> {
    define!(natives, {
        "write": write,
        "frames": frames,
    })
}

fn write(ctx: Ctx, level: String, Text(message): Text) -> bool {
    Host::of(&ctx).logs.borrow_mut().write(&level, &message)
}

/// Returns the frames of a stack trace that are in the author's files.
fn frames(ctx: Ctx, Text(stack): Text) -> Option<String> {
    map_stack(&Host::of(&ctx).script.program, &stack).1
}
