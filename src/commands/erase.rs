//! `rehook erase`.

use crate::context::Context;
use crate::failure::Result;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: &Context, _: Args) -> Result {
    Ok(())
}
