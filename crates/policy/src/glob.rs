//! Tool names with `*` (any run of characters) and `?` (any one).

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

pub fn matches(pattern: &str, name: &str) -> bool {
    fits(pattern, name, |_| true)
}

/// Whether `outer` surely matches every name that `inner` does.
pub(crate) fn covers(outer: &str, inner: &str) -> bool {
    fits(outer, inner, |character| character != '*')
}

/// Whether some name may match both. It compares only the fixed ends, so it errs towards yes.
pub(crate) fn may_overlap(a: &str, b: &str) -> bool {
    fn agree(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> bool {
        a.zip(b).take_while(|(a, b)| *a != '*' && *b != '*').all(|(a, b)| a == b || a == '?' || b == '?')
    }
    agree(a.chars(), b.chars()) && agree(a.chars().rev(), b.chars().rev())
}

/// On a mismatch, only the last `*` needs to take one more character.
fn fits(pattern: &str, name: &str, is_one: impl Fn(char) -> bool) -> bool {
    let (mut pattern, mut name) = (pattern.chars(), name.chars());
    let mut last_star = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            last_star = Some((pattern.clone(), name.clone()));
            continue;
        }
        match (wanted, name.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' && is_one(found) => {}
            _ => {
                let Some((after_star, untaken)) = &mut last_star else { return false };
                if untaken.next().is_none() {
                    return false;
                }
                (pattern, name) = (after_star.clone(), untaken.clone());
            }
        }
    }
}
