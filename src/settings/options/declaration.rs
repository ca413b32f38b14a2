//! What the declaration of an option says, and the code that follows from it.

use serde::Deserializer;

use super::Shape;

/// One way in which an option can be given.
#[derive(Clone, Copy)]
pub enum OptionChannel {
    /// A flag, with its name and the name of its value in the help.
    Flag(&'static str, &'static str),
    /// A field of the tool, with its name and what a model is told of it. Every word there is paid
    /// for in each of the parent's requests.
    ToolField(&'static str, &'static str),
    RoleKey,
    /// A key at the top of the user's settings.
    Setting,
    /// A key of this name under `[harness.NAME]` in the user's settings.
    HarnessSetting(&'static str),
    /// A key under `[harness.NAME]` in a trusted project's settings.
    ProjectSetting,
}

/// A part of a file in which options can be given.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionPlace {
    Role,
    Settings,
    HarnessSettings,
    ProjectSettings,
}

/// All that is known of one option.
pub struct Declaration {
    /// The name of its field.
    pub key: &'static str,
    pub help: &'static str,
    pub shape: Shape,
    pub offers: &'static [OptionChannel],
}

impl Declaration {
    /// Returns the name of its flag and of that flag's value, if it has a flag.
    pub fn flag(&self) -> Option<(&'static str, &'static str)> {
        self.offers.iter().find_map(|offer| match *offer {
            OptionChannel::Flag(name, value) => Some((name, value)),
            _ => None,
        })
    }

    /// Returns the name and the description of its field in the tool, if it has one.
    pub fn tool_field(&self) -> Option<(&'static str, &'static str)> {
        self.offers.iter().find_map(|offer| match *offer {
            OptionChannel::ToolField(name, about) => Some((name, about)),
            _ => None,
        })
    }

    /// Returns its key in this part of a file, if it can be given there.
    pub fn name_in(&self, place: OptionPlace) -> Option<&'static str> {
        self.offers.iter().find_map(|offer| match (*offer, place) {
            (OptionChannel::RoleKey, OptionPlace::Role)
            | (OptionChannel::Setting, OptionPlace::Settings)
            | (OptionChannel::ProjectSetting, OptionPlace::ProjectSettings) => Some(self.key),
            (OptionChannel::HarnessSetting(name), OptionPlace::HarnessSettings) => Some(name),
            _ => None,
        })
    }
}

/// A struct that `declare_options!` has made.
pub trait OptionSet: Default {
    const DECLARED: &[Declaration];

    /// Reads the value of the option whose [`Declaration::key`] this is.
    fn set<'de, D: Deserializer<'de>>(&mut self, key: &str, value: D) -> Result<(), D::Error>;

    /// Returns these options, with `defaults` where they say nothing.
    fn or(self, defaults: Self) -> Self;
}

macro_rules! declare_options {
    (
        $(#[$about:meta])+
        pub struct $name:ident {
            $(
                $(#[doc = $help:literal])+
                $(#[serde $stored:tt])?
                $key:ident: $type:ty = $offers:expr,
            )+
        }
    ) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$about])+
        pub struct $name {
            $($(#[doc = $help])+ $(#[serde $stored])? pub $key: $type,)+
        }

        impl OptionSet for $name {
            const DECLARED: &[Declaration] = &[$(Declaration {
                key: stringify!($key),
                help: concat!($($help),+).trim_ascii(),
                shape: <$type as value::OptionValue>::SHAPE,
                offers: &$offers,
            },)+];

            fn set<'de, D: serde::Deserializer<'de>>(
                &mut self,
                key: &str,
                value: D,
            ) -> Result<(), D::Error> {
                match key {
                    $(stringify!($key) => self.$key = serde::Deserialize::deserialize(value)?,)+
                    _ => return Err(serde::de::Error::unknown_field(key, &[$(stringify!($key)),+])),
                }
                Ok(())
            }

            fn or(self, defaults: Self) -> Self {
                Self { $($key: value::OptionValue::or_default(self.$key, defaults.$key),)+ }
            }
        }
    };
}
pub(super) use declare_options;
