//! The compression function in 512-bit registers.
//!
//! A register holds a state transposed: lane `b` has byte `b` of each of the eight words. The substitution is then
//! a byte permutation, and the linear map is eight 8×8 bit matrices a lane, each applied by one instruction.

use std::arch::x86_64::*;

use crate::constants::{MATRICES, ROUND_CONSTANTS, SUBSTITUTION, TRANSPOSE, Words};

#[target_feature(enable = "gfni,avx512vbmi,avx512bw")]
pub(crate) fn chained(previous: &[u8; 32], body: &[u8]) -> [u8; 32] {
    let (mut state, mut sum, mut bits) = (_mm512_set1_epi8(1), [0; 8], 0);
    let mut absorb = |block: &[u8; 64], bytes: usize| {
        let words = words(block);
        state = compress(state, bits, &words);
        add(&mut sum, &words);
        bits += 8 * bytes as u64;
    };
    let (start, rest) = body.split_at(body.len().min(32));
    let first = padded(previous, start);
    if start.len() < 32 {
        absorb(&first, 32 + start.len());
    } else {
        let (blocks, last) = rest.as_chunks();
        absorb(&first, 64);
        blocks.iter().for_each(|block| absorb(block, 64));
        absorb(&padded(last, &[]), last.len());
    }
    state = compress(state, 0, &[bits, 0, 0, 0, 0, 0, 0, 0]);
    let high = _mm512_extracti64x4_epi64::<1>(transpose(compress(state, 0, &sum)));
    let digest = [
        _mm256_extract_epi64::<0>(high),
        _mm256_extract_epi64::<1>(high),
        _mm256_extract_epi64::<2>(high),
        _mm256_extract_epi64::<3>(high),
    ];
    padded(digest.map(i64::to_le_bytes).as_flattened(), &[])
}

/// The two parts, then a one if there is room, then zeros.
fn padded<const N: usize>(first: &[u8], second: &[u8]) -> [u8; N] {
    let mut block = [0; N];
    let (start, rest) = block.split_at_mut(first.len());
    let (middle, rest) = rest.split_at_mut(second.len());
    start.copy_from_slice(first);
    middle.copy_from_slice(second);
    if let Some(mark) = rest.first_mut() {
        *mark = 1;
    }
    block
}

fn words(block: &[u8; 64]) -> Words {
    let mut words = [0; 8];
    words.iter_mut().zip(block.as_chunks().0).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
    words
}

fn add(sum: &mut Words, words: &Words) {
    let mut carry = 0;
    for (sum, word) in sum.iter_mut().zip(words) {
        let total = u128::from(*sum) + u128::from(*word) + carry;
        (*sum, carry) = (total as u64, total >> 64);
    }
}

#[inline]
#[target_feature(enable = "gfni,avx512vbmi,avx512bw")]
fn compress(state: __m512i, bits: u64, block: &Words) -> __m512i {
    let message = transpose(load(block));
    let mut key = lps(state, transpose(load(&[bits, 0, 0, 0, 0, 0, 0, 0])));
    let mut mixed = message;
    for constant in &ROUND_CONSTANTS {
        (mixed, key) = (lps(mixed, key), lps(key, transpose(load(constant))));
    }
    _mm512_xor_si512(_mm512_xor_si512(state, message), _mm512_xor_si512(mixed, key))
}

/// The standard's L∘P∘S, of the XOR of its arguments.
#[inline]
#[target_feature(enable = "gfni,avx512vbmi,avx512bw")]
fn lps(a: __m512i, b: __m512i) -> __m512i {
    let input = _mm512_xor_si512(a, b);
    let low = _mm512_permutex2var_epi8(load(&SUBSTITUTION[0]), input, load(&SUBSTITUTION[1]));
    let high = _mm512_permutex2var_epi8(load(&SUBSTITUTION[2]), input, load(&SUBSTITUTION[3]));
    let substituted = _mm512_mask_blend_epi8(_mm512_movepi8_mask(input), low, high);
    let mut output = _mm512_setzero_si512();
    for (gather, matrices) in TRANSPOSE.iter().zip(&MATRICES) {
        let word = _mm512_permutexvar_epi8(_mm512_set1_epi64(*gather as i64), substituted);
        output = _mm512_xor_si512(output, _mm512_gf2p8affine_epi64_epi8::<0>(word, load(matrices)));
    }
    output
}

#[inline]
#[target_feature(enable = "gfni,avx512vbmi,avx512bw")]
fn transpose(state: __m512i) -> __m512i {
    _mm512_permutexvar_epi8(load(&TRANSPOSE), state)
}

#[inline]
#[target_feature(enable = "gfni,avx512vbmi,avx512bw")]
fn load(&[a, b, c, d, e, f, g, h]: &Words) -> __m512i {
    _mm512_setr_epi64(a as i64, b as i64, c as i64, d as i64, e as i64, f as i64, g as i64, h as i64)
}
