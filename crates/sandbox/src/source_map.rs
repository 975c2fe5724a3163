//! Finds the place in an author's file that some generated JavaScript came from.

use std::fmt::Write;

use oxc_sourcemap::SourceMap;
use rehook_model::script::{Location, Module, Program};

/// A minified file can be one enormous line.
const LINE_TEXT_CHARS: usize = 400;

/// Splits lines as ECMAScript and source maps do. The compiler has already removed every `\r`.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\u{2028}', '\u{2029}'])
}

/// Returns the line and UTF-16 column of a byte offset, both counted from 0.
fn position(text: &str, offset: usize) -> (u32, u32) {
    let before = &text[..text.floor_char_boundary(offset)];
    let (line, last) = lines(before).enumerate().last().unwrap_or_default();
    (line as u32, last.encode_utf16().count() as u32)
}

fn location(file: &str, source: &str, (line, column): (u32, u32)) -> Location {
    let text = lines(source).nth(line as usize).unwrap_or_default();
    Location {
        file: file.to_owned(),
        line: line + 1,
        column: column + 1,
        text: text.chars().take(LINE_TEXT_CHARS).collect(),
    }
}

/// Returns the location of a byte offset in an author's file.
pub fn in_source(file: &str, source: &str, offset: usize) -> Location {
    location(file, source, position(source, offset))
}

/// Maps byte offsets in one module's JavaScript to locations in its source.
pub struct SourceMapper<'a> {
    file: &'a str,
    module: &'a Module,
    map: Option<SourceMap<'a>>,
}

impl<'a> SourceMapper<'a> {
    pub fn new(file: &'a str, module: &'a Module) -> Self {
        let map = SourceMap::from_json_string(&module.source_map).ok();
        Self { file, module, map }
    }

    pub fn of_offset(&self, offset: usize) -> Option<Location> {
        let (line, column) = position(&self.module.javascript, offset);
        let map = self.map.as_ref()?;
        let token = map.lookup_token_approx(&map.generate_lookup_table(), line, column)?;
        let original = (token.get_src_line(), token.get_src_col());
        Some(location(self.file, &self.module.source, original))
    }

    /// QuickJS counts lines and columns from 1, and measures columns in bytes.
    fn of_frame(&self, line: usize, column: usize) -> Option<Location> {
        let earlier = self.module.javascript.split_inclusive('\n');
        let start: usize = earlier.take(line.saturating_sub(1)).map(str::len).sum();
        self.of_offset(start.saturating_add(column.saturating_sub(1)))
    }
}

struct Frame<'a> {
    function: Option<&'a str>,
    file: &'a str,
    line: usize,
    column: usize,
}

impl<'a> Frame<'a> {
    /// Reads `at name (file:line:column)` or `at file:line:column`, if the file is the author's.
    fn parse(text: &'a str, program: &Program) -> Option<Self> {
        let text = text.trim_start().strip_prefix("at ")?;
        let (rest, column) = text.trim_end_matches(')').rsplit_once(':')?;
        let (rest, line) = rest.rsplit_once(':')?;
        let (function, file) = match rest.split_once(" (") {
            Some((function, file)) if !program.modules.contains_key(rest) => (Some(function), file),
            _ => (None, rest),
        };
        Some(Self {
            function,
            file,
            line: line.parse().ok()?,
            column: column.parse().ok()?,
        })
    }
}

/// Maps a QuickJS stack trace to the author's files: its innermost location, and all its frames.
pub fn map_stack(program: &Program, stack: &str) -> (Option<Location>, Option<String>) {
    let mut innermost = None;
    let mut mapped = String::new();
    let mut mapper: Option<SourceMapper> = None;

    for frame in stack.lines().take(64) {
        let Some(frame) = Frame::parse(frame, program) else {
            continue;
        };
        let Some((file, module)) = program.modules.get_key_value(frame.file) else {
            continue;
        };
        mapper.take_if(|mapper| mapper.file != file);
        let mapper = mapper.get_or_insert_with(|| SourceMapper::new(file, module));
        let Some(location) = mapper.of_frame(frame.line, frame.column) else {
            continue;
        };
        let _ = match frame.function {
            None | Some("<anonymous>" | "default") => writeln!(mapped, "at {location}"),
            Some(function) => writeln!(mapped, "at {function} ({location})"),
        };
        innermost.get_or_insert(location);
    }

    mapped.pop();
    (innermost, (!mapped.is_empty()).then_some(mapped))
}
