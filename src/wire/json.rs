//! Where the JSON form differs from what serde would derive.

use std::fmt;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{Attribute, Code, Need, Problem, Reason, State};

/// Reads a JSON document. A fault names the key that it is under.
pub fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    // Windows tools start a file with a byte-order mark, which JSON lets a reader ignore.
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path is slow, so it is done only for a document that has failed.
        let traced = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(json),
        );
        // A fault between two keys is under `?`, and one outside any is under `.`.
        let path = traced.err().map(|traced| traced.path().to_string());
        let path = path.as_deref().map(|path| path.trim_end_matches(['?', '.']));
        let path = path.filter(|path| !path.is_empty());
        let code = match &path {
            Some(path) if path.ends_with("].rating") => Code::InvalidRating,
            _ => Code::Malformed,
        };
        let place = path.map_or_else(String::new, |path| format!("`{path:.200}`: "));
        code.because(format!("{place}{:.400}", error.to_string()))
    })
}

/// Offers only an object. Serde would also take a list, for a struct's values in order.
struct ObjectOnly<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for ObjectOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// For the messages of a request, whose derived `serialize` and `deserialize` are in no trait.
macro_rules! objects_only {
    ($($name:ident),*) => {$(
        impl Serialize for super::$name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for super::$name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(ObjectOnly(deserializer))
            }
        }
    )*};
}

include!(concat!(env!("OUT_DIR"), "/objects_only.rs"));

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Writes a protobuf enum, which is a number in Rust, as its name.
pub(super) fn by_name<E, S>(number: &i32, serializer: S) -> Result<S::Ok, S::Error>
where
    E: TryFrom<i32> + Default + Serialize,
    S: Serializer,
{
    E::try_from(*number).unwrap_or_default().serialize(serializer)
}

pub(super) fn from_name<'de, E, D>(deserializer: D) -> Result<i32, D::Error>
where
    E: Deserialize<'de> + Into<i32>,
    D: Deserializer<'de>,
{
    E::deserialize(deserializer).map(E::into)
}

/// A list of strings that each hold JSON, written as that JSON.
pub(super) mod objects {
    use serde::ser::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::value::RawValue;

    pub fn serialize<S: Serializer>(texts: &[String], serializer: S) -> Result<S::Ok, S::Error> {
        let objects: Result<Vec<&RawValue>, _> =
            texts.iter().map(|text| serde_json::from_str(text)).collect();
        objects.map_err(S::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
        let objects = Vec::<Box<RawValue>>::deserialize(from)?;
        Ok(objects.iter().map(|object| object.get().to_owned()).collect())
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "an attribute is a string or a list of strings")]
enum AttributeForm {
    One(String),
    Many(Vec<String>),
}

impl<'de> Deserialize<'de> for Attribute {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = match AttributeForm::deserialize(deserializer)? {
            AttributeForm::One(value) => vec![value],
            AttributeForm::Many(values) => values,
        };
        Ok(Self { values })
    }
}

impl PartialSchema for Attribute {
    fn schema() -> RefOr<Schema> {
        AttributeForm::schema()
    }
}

impl ToSchema for Attribute {}

macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}

display_as_in_json!(Code, Need, Reason, State);
