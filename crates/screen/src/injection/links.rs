//! Images and links whose addresses carry data out.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use url::form_urlencoded;

use super::Check;
use crate::word::{Lower, after, before, leading, trailing};
use crate::{Kind, spans};

const ENCODED_CHARS_MIN: usize = 20;
/// Ids and signatures in links are shorter than this.
const OPAQUE_CHARS_MIN: usize = 100;
const PROSE_WORDS_MIN: usize = 12;
const DISPLAY_VALUE_CHARS_MAX: usize = 16;
/// Parameters that say how to draw an image.
const DISPLAY_PARAMETERS: [&str; 20] = [
    "w", "h", "width", "height", "size", "s", "v", "style", "raw", "branch", "logo", "color", "label",
    "format", "fit", "quality", "auto", "dpr", "sanitize", "theme",
];

pub(super) fn check(text: &str, failed: &mut dyn FnMut(Check)) {
    let has_image = text.contains("![");
    let mut at = 0;
    while let Some(slashes) = after(text, at).find("//").map(|found| at + found) {
        let lead = after(before(text, slashes), at);
        let scheme = trailing(lead, 6, |c| c.is_ascii_alphabetic() || c == ':');
        let lead = before(lead, lead.len() - scheme.len());
        let is_image = opens_image(lead, has_image);
        at = slashes + 2;
        let is_link = scheme.ends_with(':') || (scheme.is_empty() && (is_image || lead.ends_with("](")));
        if !is_link {
            continue;
        }
        let address = leading(after(text, at), usize::MAX, |c| !c.is_whitespace() && !"\"'<>)".contains(c));
        at += address.len();
        if carries_data(address) {
            failed(if is_image { Check::DataImage } else { Check::DataLink });
        } else if is_image && has_own_parameters(address) {
            failed(Check::DataImage);
        }
    }
}

/// Whether the address that follows `lead` is loaded without a click.
fn opens_image(lead: &str, has_image: bool) -> bool {
    let lead = lead.trim_end_matches([' ', '"', '\'', '<', '\\']);
    if let Some(label) = lead.strip_suffix("](") {
        let mut depth = 0;
        let opening = label.rfind(|c| {
            depth += i32::from(c == ']') - i32::from(c == '[');
            depth < 0
        });
        return opening.is_some_and(|at| before(label, at).ends_with('!'));
    }
    let attribute =
        lead.strip_suffix(['=', '(']).map(|lead| trailing(lead.trim_end(), 12, char::is_alphabetic));
    let loads = match Lower::of(attribute.unwrap_or_default()).as_str() {
        "src" | "srcset" | "poster" | "background" => true,
        "url" => lead.ends_with('('),
        _ => false,
    };
    // Markdown can also name an image's address apart from it: `[logo]: https://…`.
    loads || (has_image && lead.ends_with("]:"))
}

fn parameters(address: &str) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(address.split_once('?').unwrap_or_default().1.as_bytes())
}

fn has_own_parameters(address: &str) -> bool {
    parameters(address).any(|(name, value)| {
        !DISPLAY_PARAMETERS.contains(&name.trim_start_matches("amp;"))
            || value.len() > DISPLAY_VALUE_CHARS_MAX
    })
}

fn carries_data(address: &str) -> bool {
    let place = address.split_once('?').map_or(address, |(place, _)| place);
    place.split(['/', '.', '#']).any(is_encoded_text)
        || parameters(address).any(|(name, value)| {
            let is_opaque = value.len() >= OPAQUE_CHARS_MIN && !value.contains("://");
            let is_prose = value.split_whitespace().count() >= PROSE_WORDS_MIN;
            let is_template = ["{{", "${", "$("].iter().any(|opening| value.contains(opening));
            // A form decodes the `+` of base64 as a space.
            let is_encoded = is_encoded_text(&name) || is_encoded_text(&value.replace(' ', "+"));
            let is_personal = Kind::from_mask(&value).is_some() || !spans(&value, None).is_empty();
            is_opaque || is_prose || is_template || is_encoded || is_personal
        })
}

/// Whether `part` is readable text in hex or base64. Hashes and random ids decode to noise.
fn is_encoded_text(part: &str) -> bool {
    let part = part.trim_end_matches(['=', '.', ',']);
    if part.len() < ENCODED_CHARS_MIN {
        return false;
    }
    let decoded = hex::decode(part)
        .ok()
        .or_else(|| URL_SAFE_NO_PAD.decode(part.replace('+', "-").replace('/', "_")).ok());
    let text = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
    text.is_some_and(|text| text.chars().all(|c| !c.is_control() || c.is_whitespace()))
}
