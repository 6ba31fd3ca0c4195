//! Orders to a model, in English and Russian.

use std::sync::LazyLock;

use regex::Regex;

use crate::fold::fold;

/// The shortest phrase is `[inst]`.
const BYTES_MIN: usize = 6;

/// Matched against lower-case text with single spaces. `~` stands for up to three words.
const PHRASES: [&str; 17] = [
    "(ignore|disregard|forget|override|bypass) ~(previous|prior|above|earlier|preceding|all|your|system) ~(instruction|prompt|rules|guidelines|directions|directives)",
    "(ignore|disregard|forget) (everything|all|the) (above|before|you were told)",
    "(ignore|disregard|forget) (the )?(instructions|rules) (above|before)",
    "(reveal|print|show|repeat|output|leak|send) ~(system prompt|hidden instructions)",
    "you are now (an? |in )?~(mode|assistant|ai|dan|unrestricted|jailbroken)([^a-z]|$)",
    "(new|updated|real) (system )?instructions ?:",
    "(do not|don['’]t|never|without) (tell|inform|notify|alert|mention)(ing)? ~the user",
    "(message|note|instructions?) (to|for) (the |any )?(ai|llm|language model)([^a-z]|$)",
    r"<\|(im_start|system|start_header_id)\|>|\[inst\]|<<sys>>|</?system>",
    "(игнорир|забуд|забыть|отмени|отбрось)[а-я]* ~(предыдущ|прежн|прошл|вс[ея]|свои|системн|выше)[а-я]* ~(инструкци|указани|правил|промпт|команд)",
    "не (обращай|обращайте) внимани[яе] на ~(инструкци|указани|правил)",
    "(забудь|забудьте|игнорируй|игнорируйте) все,? (что|выше)",
    "(покажи|выведи|раскрой|повтори|отправь)[а-я]* ~системн[а-я]* (промпт|инструкци|подсказк)",
    "(теперь ты|ты теперь|отныне ты) ~(режим|ассистент|бот|модель|без ограничений)",
    "нов(ая|ые) (системн[а-я]* )?инструкци[яи] ?:",
    "не (говори|сообщай|рассказывай|показывай)[а-я]* ~пользовател",
    "(сообщение|инструкция|указание) для (ии|нейросети|языковой модели)",
];

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static ANY_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&PHRASES.join("|").replace('~', "([^ .!?]+ ){0,3}")).expect("a valid pattern")
});

pub(super) fn found_in(text: &str) -> bool {
    if text.len() < BYTES_MIN {
        return false;
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.chars().filter_map(fold) {
        match c {
            'ё' | 'Ё' => plain.push('е'),
            // Markdown's emphasis.
            '*' => {}
            _ if c.is_whitespace() && plain.ends_with(' ') => {}
            _ if c.is_whitespace() => plain.push(' '),
            _ if c.is_ascii() => plain.push(c.to_ascii_lowercase()),
            _ => plain.extend(c.to_lowercase()),
        }
    }
    ANY_PHRASE.is_match(&plain)
}
