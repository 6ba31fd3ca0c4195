//! Patterns, in which `*` is any run of characters, against names and paths that may have wildcards of their own.

/// Whether `path` may be, or lie inside, a file or folder that one of `patterns` names. Letter case is ignored.
///
/// A pattern such as `.ssh` or `.git/hooks` matches at any depth, and one that starts with `/` only at the root. One
/// that starts with `!` is an exception. A wildcard in the path must aim at the name: `.e*` touches `.env` and `*.p*`
/// touches `*.pem`, but a bare `*` touches no more than its folder does.
pub fn touches<'a>(path: &str, patterns: impl IntoIterator<Item = &'a str>) -> bool {
    let path = path.to_ascii_lowercase();
    let mut names: Vec<&str> = path.split('/').collect();
    names.dedup_by(|next, last| *next == "**" && *last == "**");
    let patterns: Vec<String> = patterns.into_iter().map(str::to_ascii_lowercase).collect();
    let (exceptions, wanted): (Vec<_>, Vec<_>) = patterns.iter().partition(|it| it.starts_with('!'));
    (0..names.len()).filter_map(|start| names.get(start..)).any(|names| {
        wanted.iter().any(|pattern| may_start(names, Some(pattern.trim_end_matches('/')), false))
            && !exceptions.iter().any(|pattern| starts(names, pattern.trim_start_matches('!')))
    })
}

/// Whether the first names surely match the pattern's.
pub(crate) fn starts(names: &[&str], pattern: &str) -> bool {
    let mut names = names.iter();
    pattern.trim_end_matches('/').split('/').all(|wanted| names.next().is_some_and(|it| matches(wanted, it)))
}

fn may_start(names: &[&str], pattern: Option<&str>, is_aimed: bool) -> bool {
    let Some(whole) = pattern else { return is_aimed };
    let Some((&name, later_names)) = names.split_first() else { return false };
    let (wanted, rest) = whole.split_once('/').map_or((whole, None), |(first, rest)| (first, Some(rest)));
    if name == "**" {
        let may_cross = !wanted.is_empty() && !wanted.starts_with('.');
        return may_start(later_names, pattern, is_aimed) || may_cross && may_start(names, rest, is_aimed);
    }
    overlap(name, wanted).is_some_and(|aims| may_start(later_names, rest, is_aimed || aims))
}

pub(crate) fn has_wildcard(name: &str) -> bool {
    name.contains(['*', '?'])
}

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    // Most of a catalogue's patterns differ from a word at once.
    if pattern
        .as_bytes()
        .first()
        .is_some_and(|first| *first != b'*' && text.as_bytes().first() != Some(first))
    {
        return false;
    }
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1)))
        .is_some()
}

/// `None` if no name fits both. Otherwise whether the glob aims at the pattern: in some name that fits both, they
/// spell out the same letter, or the same leading dot.
pub(crate) fn overlap(glob: &str, pattern: &str) -> Option<bool> {
    if !has_wildcard(glob) {
        return matches(pattern, glob).then_some(!glob.is_empty());
    }
    if pattern.is_empty() || pattern.starts_with('.') && !glob.starts_with('.') {
        return None;
    }
    // A cell holds the answer for the glob so far, against the pattern up to that cell.
    let mut row = vec![None; pattern.len() + 1];
    let mut last = None;
    for (at, own) in glob.bytes().map(Some).chain([None]).enumerate() {
        let (mut left, mut diagonal, mut before) = ((at == 0).then_some(false), None, None);
        for (cell, wanted) in row.iter_mut().zip(pattern.bytes().map(Some).chain([None])) {
            let above = *cell;
            let by_glob = above.filter(|_| last == Some(b'*') || wanted == Some(b'*'));
            let by_pattern = left.filter(|_| before.is_none() || before == Some(b'*') || own == Some(b'*'));
            let by_both = match (last, before) {
                (Some(b'?'), Some(_)) => diagonal,
                (Some(a), Some(b)) if a == b && a != b'*' => {
                    diagonal.map(|aims| aims || a != b'.' || at == 1)
                }
                _ => None,
            };
            *cell = by_glob.max(by_pattern).max(by_both);
            (left, diagonal, before) = (*cell, above, wanted);
        }
        last = own;
    }
    row.pop().flatten()
}
