use mitr_screen::{Found, Kind, Kinds, mask_value, number_kind};
use serde_json::{Value, json};

fn masked(value: &Value) -> Option<Value> {
    mask_value(value, |_| Kinds::NONE).map(|masked| masked.value)
}

#[test]
fn nested_values_keys_and_numbers_are_masked() {
    let value = json!({"n": 1, "rows": [true, {"a@example.com": [4111111111111111_u64, 2]}, "x"]});
    let result = mask_value(&value, |_| Kinds::NONE).unwrap();
    assert_eq!(result.value, json!({"n": 1, "rows": [true, {"[email]": ["[card]", 2]}, "x"]}));
    assert_eq!(result.found, [Kind::Email, Kind::Card].map(|kind| Found { argument: "rows".into(), kind }));
}

#[test]
fn masked_keys_lose_no_value() {
    let value = json!({"a@example.com": 1, "b@example.com": 2, "[email]": 3, "[email]#2": 4});
    let result = mask_value(&value, |_| Kinds::NONE).unwrap();
    assert_eq!(result.value, json!({"[email]#3": 1, "[email]#4": 2, "[email]": 3, "[email]#2": 4}));
    assert!(result.found.iter().all(|found| found.argument == "[email]"));
}

#[test]
fn an_argument_keeps_everything_or_some_kinds() {
    let text = "a@example.com +14155550132";
    let keep = |argument: &str| match argument {
        "to" => Kinds::ALL,
        "cc" => Kinds::NONE.with(Kind::Email),
        _ => Kinds::NONE,
    };
    let result = mask_value(&json!({"to": text, "cc": [text], "body": {"to": text}}), keep).unwrap();
    assert_eq!(
        result.value,
        json!({"to": text, "cc": ["a@example.com [phone]"], "body": {"to": "[email] [phone]"}})
    );
    assert_eq!(mask_value(&json!({"to": text}), keep), None);
}

#[test]
fn a_field_name_says_what_its_value_is() {
    let value = json!({
        "customerINN": 7701234567_u64, "phone_number": "5550132", "phones": {"home": "5550132"},
        "passport": {"series": "4509", "number": "123456", "issued": "2010-05-12"}, "СНИЛС": "12345678900",
        "tax_id": "7701234567", "firstName": "Anna", "ФИО": "Иванова Анна", "pin": 1234, "X-Api-Key": "abc",
        "shipping_address": {"line1": "1 Main St", "city": "Austin"},
    });
    let expected = json!({
        "customerINN": "[inn]", "phone_number": "[phone]", "phones": {"home": "[phone]"},
        "passport": {"series": "[passport]", "number": "[passport]", "issued": "2010-05-12"}, "СНИЛС": "[snils]",
        "tax_id": "[inn]", "firstName": "[name]", "ФИО": "[name]", "pin": "[secret]", "X-Api-Key": "[secret]",
        "shipping_address": {"line1": "[address]", "city": "[address]"},
    });
    assert_eq!(masked(&value).as_ref(), Some(&expected));
    assert_eq!(masked(&expected), None);
}

#[test]
fn names_that_only_look_personal_mask_nothing() {
    let value = json!({
        "name": "Bluetooth Speaker", "file_name": "a b.txt", "full_name": "acme/app", "phone_id": "1234567890",
        "ip_address": "10.0.0.1", "address": "0x52908400098527886E0F7030069857D2E4169EE7", "max_tokens": 100000,
        "token": "USDC", "page_token": "a1B2c3D4e5F6g7H8i9J0", "secret_name": "db", "key": "colour",
        "amount": 89161234567_u64, "order_id": "4111111111111111", "account": "A-1", "password": "",
        "message": "1234567890", "имя_файла": "отчёт", "address_id": "17",
    });
    assert_eq!(masked(&value), None);
}

#[test]
fn a_number_is_judged_by_its_value_however_it_is_spelt() {
    for card in ["4111111111111111", "-4111111111111111.00", "4.111111111111111e15", "41111111111111110E-1"] {
        assert_eq!(number_kind(card, Some("amount")), Some(Kind::Card), "{card}");
    }
    for other in
        ["0.4111111111111111", "4111111111111111.5", "1e999999999999", "1e-9", "750000", "7707083893"]
    {
        assert_eq!(number_kind(other, None), None, "{other}");
    }
    assert_eq!(number_kind("7.7e9", Some("inn")), Some(Kind::Inn));
}
