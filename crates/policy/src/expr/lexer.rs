//! CEL's tokens. Numbers keep their exact value, and every token its span in the policy's text.

use crate::diagnostic::{Diagnostic, Span};
use crate::matrix::Number;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Number(Number),
    Text(String),
    Word(String),
    Symbol(&'static str),
    End,
}

/// Longer symbols come first, so that the first match is the longest.
const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",", "(", ")",
    "[", "]", "{", "}",
];

/// `raw` is the YAML scalar as written, at `start` in the policy; `text` is its value.
pub(super) fn tokens(text: &str, raw: &str, start: usize) -> Result<Vec<(Token, Span)>, Diagnostic> {
    let places = places(text, raw, start);
    let span = |from: usize, to: usize| {
        let place = |at: usize| places.get(at).copied().unwrap_or(start + raw.len());
        Span::from(place(from)..if to > from { place(to - 1) + 1 } else { place(from) })
    };
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let at = text.len() - rest.len();
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            let (token, length) = token(rest).map_err(|Mistake(length, message, help)| {
                Diagnostic::error(span(at, at + length), message, help)
            })?;
            tokens.push((token, span(at, at + length)));
            length
        };
        rest = rest.split_at(length).1.trim_start();
    }
    let end = tokens.last().map_or((start..start + raw.len()).into(), |(_, span)| *span);
    tokens.push((Token::End, end));
    Ok(tokens)
}

/// Where each byte of a scalar's value stands in the policy. YAML drops quotes, escapes and indentation, so
/// the value is matched as a subsequence of what was written.
fn places(text: &str, raw: &str, start: usize) -> Vec<usize> {
    if let Some(at) = raw.find(text) {
        return (start + at..start + at + text.len()).collect();
    }
    let mut written = raw.char_indices().skip(usize::from(raw.starts_with(['"', '\''])));
    let mut places = Vec::with_capacity(text.len());
    for wanted in text.chars() {
        let is_it = |found: char| found == wanted || wanted.is_whitespace() && found.is_whitespace();
        let Some((at, found)) = written.find(|(_, found)| is_it(*found)) else { break };
        places.extend((0..wanted.len_utf8()).map(|byte| start + at + byte.min(found.len_utf8() - 1)));
    }
    places
}

/// Its length, message and help.
struct Mistake(usize, String, &'static str);

fn token(rest: &str) -> Result<(Token, usize), Mistake> {
    let mut characters = rest.chars();
    let (first, second) = (characters.next().unwrap_or(' '), characters.next().unwrap_or(' '));
    if first.is_ascii_digit() || first == '.' && second.is_ascii_digit() {
        return number(rest);
    }
    if matches!(first, '\'' | '"') || matches!((first, second), ('r' | 'R', '\'' | '"')) {
        return text(rest);
    }
    if first.is_alphabetic() || first == '_' {
        let word: String = rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
        let length = word.len();
        return Ok((if word == "in" { Token::Symbol("in") } else { Token::Word(word) }, length));
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let help = match first {
        '=' => "write `==` to compare",
        '&' => "write `&&`",
        '|' => "write `||`",
        _ => "remove it, or put it inside a quoted text",
    };
    Err(Mistake(first.len_utf8(), format!("unexpected `{first}`"), help))
}

fn number(rest: &str) -> Result<(Token, usize), Mistake> {
    let bytes = rest.as_bytes();
    let mut length = 1;
    while let Some([before, byte, after @ ..]) = bytes.get(length - 1..) {
        let continues = match byte {
            b'.' => after.first().is_some_and(u8::is_ascii_digit),
            b'+' | b'-' => matches!(before, b'e' | b'E'),
            _ => byte.is_ascii_alphanumeric() || *byte == b'_',
        };
        if !continues {
            break;
        }
        length += 1;
    }
    let written = rest.split_at(length).0;
    let help =
        "write a decimal with at most 20 digits before the point and 18 after; a span is `duration('24h')`";
    let number = Number::parse(written)
        .ok_or_else(|| Mistake(length, format!("`{written}` is no number in range"), help))?;
    Ok((Token::Number(number), length))
}

fn text(rest: &str) -> Result<(Token, usize), Mistake> {
    let quoted = rest.trim_start_matches(['r', 'R']);
    let raw = quoted.len() < rest.len();
    let quote = ["'''", "\"\"\"", "'"].into_iter().find(|quote| quoted.starts_with(quote)).unwrap_or("\"");
    let mut characters = quoted.split_at(quote.len()).1.chars();
    let mut value = String::new();
    while !characters.as_str().starts_with(quote) {
        match characters.next() {
            None => {
                return Err(Mistake(rest.len(), "this text is not closed".into(), "add the closing quote"));
            }
            Some('\\') if !raw => value.push(escape(&mut characters).ok_or_else(|| {
                let help = "double the backslash, or write the text raw: r'\\d+'";
                Mistake(rest.len() - characters.as_str().len(), "unknown escape in this text".into(), help)
            })?),
            Some(character) => value.push(character),
        }
    }
    Ok((Token::Text(value), rest.len() - characters.as_str().len() + quote.len()))
}

fn escape(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let (first, digits, radix) = match characters.next()? {
        same @ ('\\' | '\'' | '"' | '`' | '?') => return Some(same),
        'a' => return Some('\x07'),
        'b' => return Some('\x08'),
        'f' => return Some('\x0c'),
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'v' => return Some('\x0b'),
        'x' | 'X' => (0, 2, 16),
        'u' => (0, 4, 16),
        'U' => (0, 8, 16),
        octal => (octal.to_digit(4)?, 2, 8),
    };
    char::from_u32(
        (0..digits).try_fold(first, |code, _| Some(code * radix + characters.next()?.to_digit(radix)?))?,
    )
}
