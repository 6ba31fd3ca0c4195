use std::borrow::Cow;

use mitr_screen::{Kinds, Use, mask_text, mask_value_for, spans};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A case as it is sent, as a call runs it, and as the journal holds it.
///
/// `«kind:…»` marks what is masked for both uses, and `‹kind:…›` what only the journal withholds.
fn readings(case: &str) -> [String; 3] {
    let mut readings = [String::new(), String::new(), String::new()];
    for part in case.replace('⏎', "\n").split_inclusive(['»', '›']) {
        let (plain, marked) = part.split_once(['«', '‹']).unwrap_or((part, ""));
        let (kind, data) = marked.trim_end_matches(['»', '›']).split_once(':').unwrap_or_default();
        let mask = if marked.is_empty() { String::new() } else { format!("[{kind}]") };
        let in_call = if marked.ends_with('»') { &mask } else { data };
        for (reading, shown) in readings.iter_mut().zip([data, in_call, &mask]) {
            reading.extend([plain, shown]);
        }
    }
    readings
}

pub fn cases(lines: &str) -> impl Iterator<Item = [String; 3]> {
    lines.lines().map(str::trim).filter(|case| !case.is_empty()).map(readings)
}

/// Each line is a text, marked as [`readings`] says.
pub fn check(lines: &str) {
    let mut wrong = Vec::new();
    for [text, in_call, in_journal] in cases(lines) {
        let masked = mask_text(&text, None);
        if masked != in_journal || mask_text(&masked, None) != masked {
            wrong.push(format!("{text:?} is recorded as {masked:?}"));
        }
        let runs = mask_value_for(Use::Call, &text.as_str().into(), |_| Kinds::NONE);
        let runs = runs.as_ref().and_then(|masked| masked.value.as_str()).unwrap_or(&text);
        if runs != in_call {
            wrong.push(format!("{text:?} runs as {runs:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn forms_are_masked_with_no_word_near_them() {
    check(
        "«email:anna.k+tag@mail.example.com».
        <«email:иван@почта.рф»>
        «email:anna @ example . com» and «email:bob[at]example[dot]org»
        https://example.com/?to=«email:anna%40example.com»&x=1
        «phone:+1 (415) 555-0132», «phone:(415) 555-0132», «phone:415.555.0132 x12», «phone:+442079460958»
        «phone:+7 916 123-45-67» 10 раз, «phone:8 (916) 123 45 67», «phone:89161234567»
        «card:4111111111111111», «card:4111 1111 1111 1111», «card:5500-0000-0000-0004», «card:3782 822463 10005»
        «card:4111 1111 1111 1111» «card:5500 0000 0000 0004» 12/27
        «card:4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1»
        s-1-«card:4111111111111111»-2 user_‹card:4111111111111111› a\\n«card:4111111111111111»
        «iban:DE89 3704 0044 0532 0130 00» or «iban:gb82west12345698765432»
        «ssn:536-22-1234» r4-«ssn:536-22-1234» «snils:112-233-445 95»
        «bank_account:40817810099910004312»
        Запишите «inn:500100732259» и «passport:45 09 123456»",
    );
}

#[test]
fn look_alike_characters_hide_nothing() {
    check(
        "«card:４１１１ １１１１ １１１１ １１１１» «email:ａｎｎａ＠ｅｘａｍｐｌｅ．ｃｏｍ»
        卡号«card:4111111111111111»已过期
        «card:4111\u{a0}1111\u{a0}1111\u{a0}1111» — «ssn:536\u{2011}22\u{2011}1234»
        «card:4111\u{200b}111111\u{200b}111111» «card:٤١١١١١١١١١١١١١١١»",
    );
}

#[test]
fn nearby_words_name_a_number_that_has_no_form() {
    check(
        "ИНН «inn:7701234567», КПП 770101001, ОГРН 1027700123456
        ИНН«inn:7701234567»
        «inn:7701234567» - это наш ИНН
        снилс «snils:123*456*78900», снлис «snils:12345678900»
        Паспорт: серия «passport:45 09, номер 123456», выдан 12.05.2010, код подразделения 770-001
        номер паспорта «passport:123456», серия «passport:4509»
        Passport number «passport:C03005988»
        полис ОМС «oms:1234 5678 9012 3456», карта «card:1234 5678 9012 3456»
        расчётный счёт «bank_account:11111 222 3 4444 5555555»
        My social security number is «ssn:536221234»
        Call me on «phone:555 0132» about order 1234567890
        Phone:⏎«phone:5550132»⏎«phone:555 0133» (office)
        ИНН «inn:семь семь ноль один два три четыре пять шесть семь», спасибо
        СНИЛС «snils:сто двенадцать - двести тридцать три - четыреста сорок пять девяносто пять»",
    );
}

#[test]
fn secrets_are_masked() {
    // Put together here, so that no scanner takes this file for a leak.
    let tail = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
    for prefix in
        ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "xoxb-", "AIza", "AKIA", "123456789:AA", "eyJh.eyJz."]
    {
        check(&format!("use «secret:{prefix}{tail}»."));
    }
    let key = "PRIVATE KEY-----";
    check(&format!(
        "a «secret:-----BEGIN RSA {key}⏎MIIB⏎-----END RSA {key}» b
        cut short «secret:-----BEGIN {key}⏎MIIB»
        Authorization: Bearer «secret:{tail}»
        postgres://app:«secret:p@ss»@localhost/db
        DB_PASSWORD=«secret:swordfish» API_KEY='«secret:{tail}»'
        {{\"password\": \"«secret:correct horse»\"}}
        the password is «secret:hunter22», а пароль: «secret:qwerty123»"
    ));
}

#[test]
fn ids_dates_amounts_and_code_stay() {
    check(
        "12345678-4111-1111-1111-111111111111 card 550e8400-e29b-4116-8716-446655440000
        commit da39a3ee5e6b4b0d3255bfef95601890afd80709 a4111111111111111b
        Call me on 2024-05-13 10:30:00 or 13.05.2024, phone bills 2023-2024
        2024-05-07T19:17:06+03:00 1715109426 1715109426123 1715109426.123456
        на карту 1 500 000 руб, ИНН и сумма 1234567890, $4155550132, 89161234567 ₽, 112 233 445.95
        0.4111111111111111 and (1234.56 + 7890.12) + 189.57 - 202.50 and 640 + 1805103905
        order #W4923227 item 7707083893 tracking 500100732259 flight HAT030 credit_card_8897086
        Pay by card for item 1234567890123456, заказ № 89161234567
        4111 1111 1111 1112 and 2021 2022 2023 2024 and call_1234567890
        phone server 192.168.100.200 v1.2.3 ISBN 978-3-16-148410-0 Nature (2019) 123-145
        git@github.com:acme/app.git react@18.2.0 logo@2x.png ask @anna.k meet @ home. Thanks
        sk-learn-compatible-model task-0123456789abcdef0123 ASIA_PACIFIC_REGION_NAME
        password = read_password() token: ${TOKEN} page_token=a1B2c3D4e5F6g7H8i9 password: required
        -----BEGIN CERTIFICATE----- Basic understanding",
    );
}

/// The samples are made up, and model-labelled.
#[test]
fn everyday_texts_lose_their_personal_data_and_nothing_else() {
    check(include_str!("english.txt"));
    check(include_str!("russian.txt"));
}

#[test]
fn a_clean_text_is_not_copied() {
    assert!(matches!(mask_text("A-1", Some("account")), Cow::Borrowed("A-1")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn spans_are_ordered_and_cut_no_character(
        text in "(4111|[0-9]{1,4}|[ .+(@-]|４|\u{200b}|ё|ИНН |phone |a\\.ru|password=|://|:|семь ){0,30}"
    ) {
        let mut end = 0;
        for span in spans(&text, None) {
            prop_assert!(end <= span.start && span.start < span.end && text.get(span.start..span.end).is_some());
            end = span.end;
        }
    }
}
