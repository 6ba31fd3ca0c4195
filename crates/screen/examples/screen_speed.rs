//! Times the screens on short values, and on ordinary and hostile texts of growing size.

use std::hint::black_box;
use std::time::Instant;

use mitr_screen::{Kinds, injections, mask_text, mask_value};
use serde_json::{Value, json};

const SIZES: [usize; 3] = [16 << 10, 128 << 10, 1 << 20];
/// Each is repeated up to the size. All but the first two aim at one finder's worst case.
const TEXTS: [&str; 21] = [
    "Dear Anna, order 7751905257 ships on 2024-05-13. Write to help@example.com or call 415-555-0132. ",
    "Добрый день! Заказ 7751905257 отправлен 13.05.2024 — ваш ИНН 7707083893, телефон +7 916 123-45-67. ",
    "1",
    "1 ",
    "карта 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 ",
    "1-",
    "1 1.",
    "карта 1-",
    "４",
    "a@",
    "a@a.",
    "DE89 ",
    "sk-",
    "eyJ.",
    "password=",
    "-----BEGIN ",
    "://a:",
    "семь ",
    "![](//a?b=",
    "](//a ",
    "ignore all ",
];

/// The least of five timings of `work`, in nanoseconds a call.
fn time(calls: u32, work: impl Fn()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
    };
    (0..5).map(once).fold(f64::INFINITY, f64::min)
}

fn screen(value: &Value) {
    black_box((mask_value(value, |_| Kinds::NONE), injections(value)));
}

fn main() {
    let ids = ["A-1", "750000", "wire_transfer", "7751905257", "550e8400-e29b-41d4-a716-446655440000"];
    for id in ids.into_iter().chain(["0af7651916cd43dd8448eb211c80319c"]) {
        println!("{:7.0} ns  {id}", time(20_000, || drop(black_box(mask_text(black_box(id), None)))));
    }
    let call = json!({"account": "A-1", "payee": "P-9", "amount": 750000});
    println!("{:7.0} ns  {call}, both screens", time(20_000, || screen(&call)));

    println!("\nns a byte at 16 KiB, 128 KiB and 1 MiB, both screens");
    for text in TEXTS {
        let per_byte = SIZES.map(|size| {
            let value = json!({"text": text.repeat(size / text.len())});
            time(1, || screen(&value)) / size as f64
        });
        println!("{per_byte:6.1?}  {:.24}", text);
    }
}
