//! Where the JSON form differs from what serde would derive.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
