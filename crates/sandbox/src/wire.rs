//! The messages on a worker's pipes. Each is MessagePack, after its length as a big-endian `u32`.

use std::io::{self, BufRead};
use std::sync::Arc;

use rehook_model::script::{Answer, CompileError, OpId, Program, Start, Turn};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncRead;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

use crate::compile::Transpiled;
use crate::limits::KB;

/// A worker that has this second argument compiles scripts instead of running them.
pub const COMPILER_ARG: &str = "compile";

/// A crashing worker writes this to stderr, followed by the run that it was executing.
pub const CULPRIT_MARK: &str = "crashed in run ";

/// The buffer is as large as a pipe, so one read can empty the pipe.
pub const BUFFER_BYTES: usize = 64 * KB;

/// Numbers the executions in one worker, from 1.
pub type RunKey = u64;
pub type ScriptKey = u64;

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    Load(ScriptKey, Arc<Program>),
    Unload(ScriptKey),
    Start(RunKey, ScriptKey, Box<Start>),
    Answer(RunKey, OpId, Answer),
    Drop(RunKey),
}

#[derive(Serialize, Deserialize)]
pub enum FromWorker {
    Turn(RunKey, Turn),
    /// The worker is about to exit because of a run whose last turn it has just sent.
    Quitting,
}

#[derive(Serialize, Deserialize)]
pub enum ToCompiler {
    /// Answered with [`TranspileResult`].
    Transpile { file: String, source: String },
    /// Answered with [`CheckResult`].
    Check(Arc<Program>),
}

pub type TranspileResult = Result<Transpiled, CompileError>;
pub type CheckResult = Result<(), CompileError>;

/// Appends one frame to `out`.
pub fn encode(message: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    rmp_serde::encode::write(out, message).expect("messages are plain data");
    let length = u32::try_from(out.len() - start - 4).expect("limits keep a message under 4 GB");
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    rmp_serde::from_slice(frame).map_err(io::Error::other)
}

/// Splits a worker's output into frames.
pub fn frames<R: AsyncRead>(pipe: R) -> FramedRead<R, LengthDelimitedCodec> {
    let codec = LengthDelimitedCodec::builder()
        .max_frame_length(u32::MAX as usize)
        .new_codec();
    FramedRead::with_capacity(pipe, codec, BUFFER_BYTES)
}

/// Waits for the next message.
pub fn read<T: DeserializeOwned>(pipe: &mut impl BufRead) -> io::Result<T> {
    let mut length = [0; 4];
    pipe.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if let Some(frame) = pipe.fill_buf()?.get(..length) {
        let message = decode(frame);
        pipe.consume(length);
        return message;
    }
    let mut frame = vec![0; length];
    pipe.read_exact(&mut frame)?;
    decode(&frame)
}
