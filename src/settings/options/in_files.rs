//! Reads a table in which options stand beside other keys.
//!
//! `#[serde(flatten)]` would do that too, but it accepts unknown keys, and loses the line of a
//! mistake.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{OptionPlace, OptionSet, WorkerOptions};
use crate::settings::file;

/// A struct that holds the other keys of such a table.
pub trait HasOptions {
    const PLACE: OptionPlace;
}

/// A table's own keys, and the options that it gives.
#[derive(Clone, Default)]
pub struct WithOptions<T> {
    pub own: T,
    pub options: WorkerOptions,
}

impl<'de, T: HasOptions + Deserialize<'de>> Deserialize<'de> for WithOptions<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("options", &[], Table(PhantomData))
    }
}

/// Reads the whole table.
struct Table<T>(PhantomData<T>);

impl<'de, T: HasOptions + Deserialize<'de>> Visitor<'de> for Table<T> {
    type Value = WithOptions<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("keys and their values")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut options = WorkerOptions::default();
        let own_keys =
            OwnKeys { map, names: KeyReader { place: T::PLACE, own: &[] }, options: &mut options };
        Ok(WithOptions { own: T::deserialize(own_keys)?, options })
    }
}

/// The table without its options, which are put aside as they go by.
struct OwnKeys<'a, A> {
    map: A,
    names: KeyReader,
    options: &'a mut WorkerOptions,
}

impl<'de, A: MapAccess<'de>> Deserializer<'de> for OwnKeys<'_, A> {
    type Error = A::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.names.own = fields;
        visitor.visit_map(self)
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for OwnKeys<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        loop {
            match self.map.next_key_seed(self.names)? {
                Some(TableKey::Option(key)) => self.map.next_value_seed(Slot {
                    options: self.options,
                    key,
                    place: self.names.place,
                })?,
                Some(TableKey::Own(name)) => {
                    return seed.deserialize(name.into_deserializer()).map(Some);
                }
                None => return Ok(None),
            }
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

/// Reads one key, and refuses one that is unknown.
#[derive(Clone, Copy)]
struct KeyReader {
    place: OptionPlace,
    own: &'static [&'static str],
}

/// What a key turned out to be.
enum TableKey {
    Option(&'static str),
    Own(String),
}

impl<'de> DeserializeSeed<'de> for KeyReader {
    type Value = TableKey;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<TableKey, D::Error> {
        let name = String::deserialize(deserializer)?;
        let offered = || {
            WorkerOptions::DECLARED
                .iter()
                .filter_map(|option| Some((option.name_in(self.place)?, option.key)))
        };
        if let Some((_, key)) = offered().find(|(offered, _)| *offered == name) {
            return Ok(TableKey::Option(key));
        }
        if self.own.contains(&name.as_str()) {
            return Ok(TableKey::Own(name));
        }
        let known = offered().map(|(name, _)| name).chain(self.own.iter().copied());
        Err(D::Error::custom(file::unknown_key(&name, known)))
    }
}

/// Reads one option's value.
struct Slot<'a> {
    options: &'a mut WorkerOptions,
    key: &'static str,
    place: OptionPlace,
}

impl<'de> DeserializeSeed<'de> for Slot<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.options.set(self.key, deserializer)?;
        match self.options.max_time.filter(|_| self.place == OptionPlace::Settings) {
            Some(max_time) => file::usable(max_time.0).map(drop),
            None => Ok(()),
        }
    }
}
