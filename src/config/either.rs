//! A setting that is a plain number or is spelled out.
//!
//! An untagged enum would do, but it reports any mistake inside the long form as "no variant
//! matched", with no key.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone)]
pub(super) enum Either<N, F> {
    Number(N),
    Full(F),
}

struct ByShape<N, F>(PhantomData<(N, F)>);

impl<'de, N: Deserialize<'de>, F: Deserialize<'de>> Deserialize<'de> for Either<N, F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ByShape(PhantomData))
    }
}

impl<'de, N: Deserialize<'de>, F: Deserialize<'de>> Visitor<'de> for ByShape<N, F> {
    type Value = Either<N, F>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number without quotes, or the setting's long form")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Self::Value, E> {
        N::deserialize(number.into_deserializer()).map(Either::Number)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
        N::deserialize(number.into_deserializer()).map(Either::Number)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        F::deserialize(MapAccessDeserializer::new(map)).map(Either::Full)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        F::deserialize(SeqAccessDeserializer::new(list)).map(Either::Full)
    }
}
