//! Characters that word processors, chats and web pages put in place of plain ones.

pub fn is_curly_quote(c: char) -> bool {
    matches!(c, '\u{2018}'..='\u{201f}' | '«' | '»')
}

pub fn is_odd_space(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// What to do about a syntax error in `text`, if one of these characters may be its cause.
pub fn remedy(text: &str) -> Option<&'static str> {
    if text.contains(is_curly_quote) {
        Some("replace the curly quotes with straight ones, \" or '")
    } else if text.contains(is_odd_space) {
        Some("the line has a no-break or invisible space, as pasted text may; type it again")
    } else {
        None
    }
}
