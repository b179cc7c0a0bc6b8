//! What the catalog needs of a kind of record.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use imbl::OrdMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Catalog;
use super::lookups::Indexed;

pub type Table<R> = OrdMap<<R as Record>::Key, Arc<R>>;

pub trait Record: Clone + Serialize + DeserializeOwned + Indexed + 'static {
    /// Its name in the database, the audit log and messages.
    const KIND: &'static str;
    type Key: Ord + Clone + Display + FromStr;

    fn key(&self) -> Self::Key;
    fn table(catalog: &Catalog) -> &Table<Self>;
    fn table_mut(catalog: &mut Catalog) -> &mut Table<Self>;
}

/// Declares the catalog, with a table for each kind of record.
macro_rules! records {
    ($($table:ident: $record:ident = $kind:literal, $key:ty = |$it:pat_param| $key_of:expr;)*) => {
        #[derive(Clone, Default)]
        pub struct Catalog {
            pub head: Head,
            $(pub $table: Table<$record>,)*
            pub(super) index: Lookups,
        }

        $(impl Record for $record {
            const KIND: &'static str = $kind;
            type Key = $key;

            fn key(&self) -> $key {
                let $it = self;
                $key_of
            }

            fn table(catalog: &Catalog) -> &Table<Self> {
                &catalog.$table
            }

            fn table_mut(catalog: &mut Catalog) -> &mut Table<Self> {
                &mut catalog.$table
            }
        })*

        impl Catalog {
            /// Stores a record that is given as JSON, or removes it.
            pub fn load(&mut self, kind: &str, key: &str, body: Option<&str>) -> Result<()> {
                match kind {
                    $($kind => self.load_as::<$record>(key, body),)*
                    _ if self.head.format.is_newer() => Ok(()),
                    _ => Err(Error::internal(format!("the kind of record `{kind}` is unknown"))),
                }
            }

            /// The kind and key of every record.
            pub fn keys(&self) -> Vec<(&'static str, String)> {
                std::iter::empty()$(.chain(self.$table.keys().map(|key| ($kind, key.to_string()))))*.collect()
            }

            /// A record as JSON; `null` if there is none.
            pub fn json(&self, kind: &str, key: &str) -> Result<serde_json::Value> {
                Ok(match kind {
                    $($kind => serde_json::to_value(key.parse().ok().and_then(|key: $key| self.$table.get(&key)))?,)*
                    _ => serde_json::Value::Null,
                })
            }
        }
    };
}
