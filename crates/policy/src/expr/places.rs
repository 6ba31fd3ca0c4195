//! Paths, URLs and shell commands, read as text. Whatever two readers could take differently is `None`.

pub(super) fn within(path: &str, folder: &str) -> Option<bool> {
    Some(resolve(path)?.starts_with(&resolve(folder)?))
}

pub(super) fn absolute(path: &str, cwd: &str, home: &str) -> Option<String> {
    let (start, rest) = match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (home, rest),
        Some(_) => return None,
        None if path.starts_with('/') => ("/", path),
        None => (cwd, path),
    };
    let whole = start.starts_with('/').then(|| [start, "/", rest].concat())?;
    Some(format!("/{}", resolve(&whole)?.join("/")))
}

fn resolve(path: &str) -> Option<Vec<&str>> {
    if path.contains('\0') {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.strip_prefix('/')?.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    Some(parts)
}

/// In lower case and Punycode, with no port and no final dot.
pub(super) fn host(url: &str) -> Option<String> {
    // Browsers read a backslash as a slash, drop tabs and supply missing slashes; most libraries do not.
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let is_doubtful = |c: char| c == '\\' || c.is_whitespace() || c.is_control();
    if authority.is_empty()
        || authority.contains(is_doubtful)
        // Some end the user's name at the first `@`, and some at the last.
        || authority.matches('@').count() > 1
        || scheme.contains(':')
        || scheme.contains(is_doubtful)
    {
        return None;
    }
    Some(url::Url::parse(url).ok()?.host_str()?.trim_end_matches('.').to_ascii_lowercase())
}

/// Words that make a command compound when they come first (POSIX 2.4, and bash's own).
const RESERVED: [&str; 20] = [
    "!", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if",
    "in", "select", "then", "time", "until", "while",
];

/// The words of one simple command (POSIX 2.9.1) that has no redirection, assignment or expansion.
pub(super) fn argv(command: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut in_braces = false;
    let mut characters = command.trim_matches([' ', '\t', '\n']).chars();
    while let Some(character) = characters.next() {
        match character {
            ' ' | '\t' => {
                words.extend(word.take());
                in_braces = false;
            }
            '\'' => {
                let (quoted, rest) = characters.as_str().split_once('\'')?;
                word.get_or_insert_default().push_str(quoted);
                characters = rest.chars();
            }
            '"' => double_quoted(&mut characters, word.get_or_insert_default())?,
            '\\' => match characters.next()? {
                '\n' => {}
                escaped => word.get_or_insert_default().push(escaped),
            },
            ';' | '&' | '|' | '<' | '>' | '(' | ')' | '$' | '`' | '*' | '?' | '[' => return None,
            '#' | '~' | '=' if word.is_none() => return None,
            '~' if word.as_ref().is_some_and(|word| word.ends_with(['=', ':'])) => return None,
            '=' if words.is_empty() => return None,
            ',' | '.' if in_braces => return None,
            _ if character.is_control() => return None,
            _ => {
                in_braces |= character == '{';
                word.get_or_insert_default().push(character);
            }
        }
    }
    words.extend(word);
    (!RESERVED.contains(&words.first()?.as_str()) && !command.contains('\0')).then_some(words)
}

fn double_quoted(characters: &mut std::str::Chars<'_>, word: &mut String) -> Option<()> {
    loop {
        match characters.next()? {
            '"' => return Some(()),
            '$' | '`' => return None,
            '\\' => match characters.next()? {
                '\n' => {}
                escaped @ ('$' | '`' | '"' | '\\') => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            other => word.push(other),
        }
    }
}
