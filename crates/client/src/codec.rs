use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstDecoder, ProstEncoder};

/// tonic starts each request with two buffers of 8 KiB, where a call and its answer take a few hundred bytes.
const FIRST_BUFFER_BYTES: usize = 512;
/// tonic's own.
const YIELD_AFTER_BYTES: usize = 32 << 10;

/// prost, for one small message each way.
#[derive(Default)]
pub struct Unary<Sent, Received>(PhantomData<(Sent, Received)>);

impl<Sent: Message + 'static, Received: Message + Default + 'static> Codec for Unary<Sent, Received> {
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = ProstDecoder<Received>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::new(FIRST_BUFFER_BYTES, YIELD_AFTER_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(BufferSettings::new(FIRST_BUFFER_BYTES, YIELD_AFTER_BYTES))
    }
}
