//! A Markdown page, as far as the checks need it.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Names, tree};

pub struct Page {
    pub path: PathBuf,
    /// Each runs to the next heading of any level.
    pub sections: Vec<Section>,
}

#[derive(Default)]
pub struct Section {
    /// As GitHub makes it from the heading.
    pub anchor: String,
    /// What stands between backticks, in tables too.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub blocks: Vec<Block>,
    /// Of all its tables, without their heads.
    pub rows: Vec<Vec<Cell>>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

#[derive(Default)]
pub struct Cell {
    pub spans: Vec<String>,
    pub links: Vec<String>,
}

impl Page {
    /// `path` is from the repository's root.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = tree::root().join(path);
        let sections = parse(&fs::read_to_string(&path).unwrap());
        Self { path, sections }
    }

    /// The pages under `docs/`.
    pub fn manual() -> Vec<Self> {
        let paths = tree::files(&tree::root().join("docs"), "md");
        paths.into_iter().map(Self::read).collect()
    }

    pub fn all() -> Vec<Self> {
        let others = ["README", "CONTRIBUTING", "CHANGELOG", "fuzz/README"];
        let others = others.map(|name| Self::read(format!("{name}.md")));
        others.into_iter().chain(Self::manual()).collect()
    }

    pub fn name(&self) -> String {
        let path = self.path.strip_prefix(tree::root()).unwrap();
        path.display().to_string()
    }

    #[track_caller]
    pub fn section(&self, anchor: &str) -> &Section {
        let found = self.sections.iter().find(|it| it.anchor == anchor);
        found.unwrap_or_else(|| panic!("{} has no #{anchor}", self.name()))
    }

    pub fn spans(&self) -> impl Iterator<Item = &String> {
        self.sections.iter().flat_map(|it| &it.spans)
    }

    pub fn links(&self) -> impl Iterator<Item = &String> {
        self.sections.iter().flat_map(|it| &it.links)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.sections.iter().flat_map(|it| &it.blocks)
    }

    /// The file that one of its links leads to, and the anchor there, if any.
    pub fn target<'a>(&self, link: &'a str) -> (PathBuf, &'a str) {
        match link.split_once('#').unwrap_or((link, "")) {
            ("", anchor) => (self.path.clone(), anchor),
            (file, anchor) => (self.path.parent().unwrap().join(file), anchor),
        }
    }
}

impl Section {
    /// The spans in the first column of its tables.
    pub fn subjects(&self) -> Names {
        let cells = self.rows.iter().map(|row| &row[0]);
        cells.flat_map(|cell| cell.spans.clone()).collect()
    }
}

fn parse(text: &str) -> Vec<Section> {
    let mut sections = vec![Section::default()];
    let mut inside = None;
    for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
        if let Event::Start(Tag::Heading { .. }) = event {
            sections.push(Section::default());
        }
        let section = sections.last_mut().unwrap();
        let row = section.rows.last_mut();
        let row = row.filter(|_| inside == Some(TagEnd::TableRow));
        match (event, inside) {
            (Event::Start(tag @ Tag::Heading { .. }), _) => inside = Some(tag.to_end()),
            (Event::Start(Tag::TableRow), _) => {
                section.rows.push(Vec::new());
                inside = Some(TagEnd::TableRow);
            }
            (Event::Start(Tag::TableCell), Some(_)) => row.unwrap().push(Cell::default()),
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let language = match kind {
                    CodeBlockKind::Fenced(language) => language.to_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                let text = String::new();
                section.blocks.push(Block { language, text });
                inside = Some(TagEnd::CodeBlock);
            }
            (Event::End(end), Some(open)) if end == open => inside = None,
            (Event::Text(text) | Event::Code(text), Some(TagEnd::Heading(_))) => {
                section.anchor += &anchor_of(&text);
            }
            (Event::Text(text), Some(TagEnd::CodeBlock)) => {
                section.blocks.last_mut().unwrap().text += &text;
            }
            (Event::Code(span), _) => {
                if let Some(cell) = row.and_then(|it| it.last_mut()) {
                    cell.spans.push(span.to_string());
                }
                section.spans.push(span.to_string());
            }
            (Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }), _) => {
                if let Some(cell) = row.and_then(|it| it.last_mut()) {
                    cell.links.push(dest_url.to_string());
                }
                section.links.push(dest_url.to_string());
            }
            _ => {}
        }
    }
    sections
}

fn anchor_of(heading: &str) -> String {
    let is_kept = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | ' ');
    let kept = heading.to_lowercase().replace(|c| !is_kept(c), "");
    kept.replace(' ', "-")
}
