//! Where the JSON form differs from what serde would derive.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Attribute, Code, Need, Reason, State};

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

impl<'de> Deserialize<'de> for Attribute {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "an attribute is a string or a list of strings")]
        enum Form {
            One(String),
            Many(Vec<String>),
        }
        let values = match Form::deserialize(deserializer)? {
            Form::One(value) => vec![value],
            Form::Many(values) => values,
        };
        Ok(Self { values })
    }
}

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
