//! Something wrong in one of the folder's files.

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError,
    MietteSpanContents, Report, SourceCode, SourceSpan, SpanContents,
};
use rehook_model::script::Location;

use crate::output::text::{clean, one_line};

#[derive(Debug)]
pub struct Mistake {
    /// The message begins with the file and the line.
    message: String,
    remedy: Option<String>,
    /// Only a script's line is ever quoted: any line of the settings may hold a secret.
    quote: Option<Location>,
}

impl Mistake {
    /// A mistake at byte `offset` of `text`, the content of `file`.
    pub fn in_settings(file: &str, text: &str, offset: usize, message: &str) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self {
            message: format!("{file}:{line}:{column}: {message}"),
            remedy: None,
            quote: None,
        }
    }

    pub fn in_script(location: Location, message: &str) -> Self {
        Self {
            message: format!("{location}: {message}"),
            remedy: None,
            quote: Some(location),
        }
    }

    pub fn with_remedy(self, remedy: impl Into<Option<String>>) -> Self {
        let remedy = remedy.into();
        Self { remedy, ..self }
    }

    pub fn render(&self) -> String {
        let mut diagnostic = MietteDiagnostic::new(clean(&self.message));
        diagnostic.help = self.remedy.as_deref().map(clean);
        let report = match &self.quote {
            Some(location) => quoting(diagnostic, location),
            None => Report::new(diagnostic),
        };
        let theme = if console::colors_enabled_stderr() {
            GraphicalTheme::unicode()
        } else {
            GraphicalTheme::unicode_nocolor()
        };
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        let mut text = String::new();
        match handler.render_report(&mut text, report.as_ref()) {
            Ok(()) => text.trim_end().to_owned(),
            Err(_) => clean(&self.message),
        }
    }
}

fn quoting(diagnostic: MietteDiagnostic, location: &Location) -> Report {
    let text = one_line(&location.text);
    let column = location.column.saturating_sub(1) as usize;
    let pointed = text.char_indices().nth(column);
    let span = pointed.map_or((text.len(), 0), |(at, c)| (at, c.len_utf8()));
    let label = LabeledSpan::new_primary_with_span(None, span);
    Report::new(diagnostic.with_label(label)).with_source_code(QuotedLine {
        file: one_line(&location.file),
        text,
        line: location.line.saturating_sub(1) as usize,
        column,
    })
}

/// The one line of a script that a compile error quotes. `line` and `column` count from 0.
struct QuotedLine {
    file: String,
    text: String,
    line: usize,
    column: usize,
}

impl SourceCode for QuotedLine {
    fn read_span<'a>(
        &'a self,
        _span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            self.text.as_bytes(),
            (0, self.text.len()).into(),
            self.line,
            self.column,
            1,
        )))
    }
}
