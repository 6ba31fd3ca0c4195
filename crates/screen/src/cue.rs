//! Words that say what a nearby number is.

use crate::Kind;
use crate::word::{Lower, after, before, begins_nearly, between, is_cyrillic, words};

/// How far back words are read at all.
const LOOK_BACK_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cue {
    Phone,
    /// Talk of calling or messaging: enough only for a number that is written like a phone's.
    Contact,
    /// Which of a person's phones it is, as a signature puts it right beside the number.
    Line,
    Card,
    /// Talk of paying: enough only for a number that starts like a card's.
    Payment,
    Iban,
    Ssn,
    Inn,
    Snils,
    Passport,
    /// The "серия" of a Russian document.
    Series,
    Oms,
    /// Insurance, which is said of both SNILS and OMS.
    Insurance,
    Account,
    /// An account that is a bank's, not a web site's.
    Bank,
    /// An order, a parcel or the like: its number is no personal data even if a checksum holds.
    Reference,
    /// An amount, a time or some id.
    Other,
}

impl Cue {
    const COUNT: usize = Self::Other as usize + 1;

    /// The cue of a word in lower case.
    pub(crate) fn of(word: &str) -> Option<Self> {
        if word.is_ascii() { Self::english(word) } else { Self::russian(word) }
    }

    fn english(word: &str) -> Option<Self> {
        Some(match word {
            "phone" | "phones" | "telephone" | "tel" | "telefon" | "mobile" | "mob" | "cell"
            | "cellphone" | "fax" | "landline" | "hotline" | "whatsapp" | "viber" | "msisdn"
            | "phonenumber" | "ph" | "callback" | "mobileno" | "phoneno" | "mobilenumber" | "mobilephone"
            | "wa" => Self::Phone,
            "call" | "calls" | "called" | "calling" | "dial" | "ring" | "reach" | "reached" | "contact"
            | "answering" | "text" | "sms" | "message" | "messages" | "txt" | "voicemail" | "telegram"
            | "signal" => Self::Contact,
            "desk" | "office" | "home" | "work" => Self::Line,
            "card" | "cards" | "cc" | "pan" | "visa" | "mastercard" | "amex" | "maestro" | "unionpay"
            | "jcb" | "creditcard" | "cardnumber" | "ccn" => Self::Card,
            "charge" | "charged" | "pay" | "debit" | "credit" | "discover" | "lost" | "stolen" | "bill"
            | "refund" => Self::Payment,
            "iban" => Self::Iban,
            "ssn" | "ssns" | "ss" | "itin" => Self::Ssn,
            "inn" | "tin" | "taxpayer" => Self::Inn,
            "snils" => Self::Snils,
            "passport" | "pasport" => Self::Passport,
            "oms" | "polis" => Self::Oms,
            "insurance" => Self::Insurance,
            "account" => Self::Account,
            "acct" => Self::Bank,
            "order" | "orders" | "item" | "items" | "product" | "products" | "tracking" | "flight"
            | "invoice" | "sku" | "shipment" | "reservation" | "booking" | "ticket" | "imei" | "isbn"
            | "ean" | "barcode" | "serial" | "confirmation" | "issue" | "lot" | "po" | "part" => {
                Self::Reference
            }
            "id" | "ids" | "amount" | "total" | "sum" | "price" | "balance" | "cost" | "costs" | "limit"
            | "count" | "size" | "timestamp" | "time" | "ts" | "date" | "version" | "build" | "commit"
            | "ref" | "reference" | "case" | "transaction" | "code" | "zip" | "ip" | "seq" | "address" => {
                Self::Other
            }
            "sizes" | "width" | "widths" | "height" | "heights" | "dims" | "dimensions" | "shape"
            | "bytes" | "offset" | "pid" | "port" | "ports" | "took" | "elapsed" | "duration" | "latency" => {
                Self::Other
            }
            _ => return None,
        })
    }

    fn russian(word: &str) -> Option<Self> {
        const STEMS: &[(Cue, &[&str])] = &[
            (Cue::Phone, &["телеф", "мобильн", "сотов", "факс", "ватсап", "вотсап", "вайбер", "сбп"]),
            (Cue::Line, &["домашн", "рабоч"]),
            (Cue::Payment, &["сбер", "переве", "перевод", "скин", "оплат", "заблокир", "реквизит"]),
            (
                Cue::Contact,
                &["звон", "позвон", "перезвон", "дозвон", "связ", "свяж", "контакт", "набер", "телеграм"],
            ),
            (Cue::Card, &["карт", "кредитк", "мастеркард", "банковск", "дебетов"]),
            (
                Cue::Inn,
                &["налог", "идентификацион", "инэн", "иэнэн", "иенен", "инен", "иннк", "иннн", "иэнн"],
            ),
            (Cue::Snils, &["пенсион", "лицев"]),
            (Cue::Passport, &["пасп", "загран", "удостоверени"]),
            (Cue::Series, &["сери"]),
            (Cue::Oms, &["медицинск", "медполис", "оэмэс", "оэмс", "омэс", "медстрах"]),
            (Cue::Insurance, &["страхов"]),
            (Cue::Account, &["счет", "расчетн", "корсчет"]),
            (
                Cue::Reference,
                &[
                    "заказ",
                    "трек",
                    "отслеживан",
                    "накладн",
                    "артикул",
                    "штрих",
                    "посылк",
                    "серийн",
                    "договор",
                    "поручени",
                    "заявк",
                    "обращени",
                    "издели",
                ],
            ),
            (
                Cue::Other,
                &[
                    "сумм",
                    "остат",
                    "баланс",
                    "стоимост",
                    "огрн",
                    "индекс",
                    "транзакци",
                    "сборк",
                    "тираж",
                    "выручк",
                ],
            ),
        ];
        match word {
            "тел" | "моб" => return Some(Self::Phone),
            "инн" | "ин" | "инна" | "инну" | "инном" | "иин" => return Some(Self::Inn),
            "омс" | "дмс" | "енп" => return Some(Self::Oms),
            "мир" => return Some(Self::Payment),
            "чек" => return Some(Self::Reference),
            _ if ["картин", "карто", "сериал"].iter().any(|stem| word.starts_with(stem))
                && !word.starts_with("карточ")
                && word != "картой" =>
            {
                return None;
            }
            "пфр" | "сфр" => return Some(Self::Snils),
            "кпп" | "бик" | "код" | "цена" | "стоит" | "окпо" | "октмо" => {
                return Some(Self::Other);
            }
            _ => {}
        }
        let exact = STEMS.iter().rev().find(|(_, stems)| stems.iter().any(|stem| word.starts_with(stem)));
        exact.map(|(cue, _)| *cue).or_else(|| Self::misspelt(word))
    }

    fn misspelt(word: &str) -> Option<Self> {
        // A short stem is one slip away from the start of many long words, hence the greatest lengths.
        const STEMS: [(Cue, &str, usize); 4] = [
            (Cue::Passport, "паспорт", 12),
            (Cue::Snils, "снилс", 8),
            (Cue::Oms, "полис", 7),
            (Cue::Card, "карта", 5),
        ];
        let letters = word.chars().count();
        let near = |(_, stem, letters_max): &(Cue, &str, usize)| {
            letters <= *letters_max && begins_nearly(word, stem)
        };
        STEMS.into_iter().find(near).filter(|_| word != "марта").map(|(cue, ..)| cue)
    }

    /// The cue that two words make together, in place of the second's own.
    pub(crate) fn of_pair(first: &str, second: &str) -> Option<Self> {
        match (first, second) {
            ("call" | "text" | "ring" | "reach", "me" | "us" | "him" | "her" | "them") => Some(Self::Phone),
            ("my" | "your" | "his" | "her" | "contact" | "best" | "new", "number")
            | ("мой" | "ваш" | "твой", "номер") => Some(Self::Contact),
            ("tax", "id" | "number") | ("инн", "кпп") => Some(Self::Inn),
            ("social" | "soc", "security" | "sec") | ("my", "social") => Some(Self::Ssn),
            ("bank" | "checking" | "savings", "account") | ("account", "number" | "no") => Some(Self::Bank),
            ("payment", "of") => Some(Self::Other),
            _ => None,
        }
    }
}

/// The cues that came before a place in a text. It reads each word once, and only when asked.
pub(crate) struct Context<'a> {
    text: &'a str,
    read_to: usize,
    /// Words read so far, plus one: the field's name counts as the first.
    words: usize,
    /// The number of the last word that gave each cue; 0 for none.
    last: [usize; Cue::COUNT],
    pub(crate) is_russian: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(text: &'a str, field: Option<Cue>) -> Self {
        let mut context = Self { text, read_to: 0, words: 1, last: [0; Cue::COUNT], is_russian: false };
        context.note(field);
        if field == Some(Cue::Passport) {
            context.note(Some(Cue::Series));
        }
        context
    }

    pub(crate) fn advance(&mut self, to: usize) {
        if to > self.read_to + LOOK_BACK_BYTES {
            self.last = [0; Cue::COUNT];
            self.read_to =
                (to - LOOK_BACK_BYTES..to).find(|at| self.text.is_char_boundary(*at)).unwrap_or(to);
        }
        let stretch = between(self.text, self.read_to, to);
        self.read_to = self.read_to.max(to);
        let mut previous = Lower::default();
        for place in words(stretch) {
            let word = Lower::of(between(stretch, place.start, place.end));
            self.words += 1;
            // What a sentence says of orders and amounts ends with it.
            let follows_stop =
                [". ", "! ", "? "].iter().any(|stop| before(stretch, place.start).ends_with(stop));
            if follows_stop && after(stretch, place.start).starts_with(char::is_uppercase) && place.len() > 3
            {
                self.forget([Cue::Reference, Cue::Other]);
            }
            self.is_russian |= after(stretch, place.start).starts_with(is_cyrillic);
            // An earlier mask is no cue, or masking twice would mask more.
            if Kind::from_mask(between(stretch, place.start.saturating_sub(1), place.end + 1)).is_none() {
                self.note(Cue::of_pair(previous.as_str(), word.as_str()).or_else(|| Cue::of(word.as_str())));
            }
            previous = word;
        }
    }

    fn note(&mut self, cue: Option<Cue>) {
        if let Some(last) = cue.and_then(|cue| self.last.get_mut(cue as usize)) {
            *last = self.words;
        }
    }

    fn forget(&mut self, cues: [Cue; 2]) {
        for cue in cues {
            self.last.get_mut(cue as usize).map(std::mem::take);
        }
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.last == [0; Cue::COUNT]
    }

    /// How many words lie between `cue` and here.
    pub(crate) fn distance(&self, cue: Cue) -> Option<usize> {
        self.last.get(cue as usize).filter(|last| **last > 0).map(|last| self.words - last)
    }

    pub(crate) fn within(&self, cue: Cue, words_max: usize) -> bool {
        self.distance(cue).is_some_and(|distance| distance <= words_max)
    }

    /// The distance of `cue`, if it is within reach and no nearer word says that the number is something else.
    pub(crate) fn standing(&self, cue: Cue, words_max: usize) -> Option<usize> {
        let distance = self.distance(cue).filter(|distance| *distance <= words_max)?;
        let overrules = |other| self.distance(other).is_some_and(|nearer| nearer < distance && nearer <= 3);
        (!overrules(Cue::Reference) && !overrules(Cue::Other)).then_some(distance)
    }

    /// Whether the last few words say that the number is no personal data.
    pub(crate) fn objects(&self) -> bool {
        self.within(Cue::Reference, 2) || self.within(Cue::Other, 1)
    }
}
