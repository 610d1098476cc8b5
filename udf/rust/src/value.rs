//! The columns of Sluice's interface, as Rust's types.

use std::collections::BTreeMap;

/// A `DECIMAL` as text, such as `-12.50`. A result is rounded to the declared scale.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(pub String);

/// A `DATE`, in days since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub i32);

/// A `TIME`, in milliseconds since midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i32);

/// A `TIMESTAMP`, in milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

/// Why a row has no value of a type.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Null,
    NullInside,
}

type Column<T> = Vec<Result<T, Missing>>;

/// A type that SQL has.
///
/// | Rust | SQL |
/// |---|---|
/// | `bool`, `i32`, `i64`, `f64` | `BOOLEAN`, `INT`, `BIGINT`, `DOUBLE` |
/// | `String`, `Vec<u8>`, [`Decimal`] | `STRING`, `BYTES`, `DECIMAL` |
/// | [`Date`], [`Time`], [`Timestamp`] | `DATE`, `TIME`, `TIMESTAMP` |
/// | `Vec`, `BTreeMap`, tuples | `ARRAY`, `MAP`, `STRUCT`, whose members go by position |
/// | `Option` | Any of them, or NULL |
pub trait Value: Sized {
    #[doc(hidden)]
    fn sql_type() -> String;
    #[doc(hidden)]
    fn read(request: &mut &[u8], rows: usize) -> Column<Self>;
    #[doc(hidden)]
    fn write(values: &[Option<&Self>], response: &mut Vec<u8>);
}

/// A tuple of values, each in a column of its own.
pub trait Row: Sized + 'static {
    fn sql_types() -> Vec<String>;
    fn read_columns(request: &mut &[u8], rows: usize) -> Column<Self>;
}

fn take<'a>(request: &mut &'a [u8], length: usize) -> &'a [u8] {
    let (taken, rest) = request.split_at(length);
    *request = rest;
    taken
}

/// Reads a column's NULL flags and the part of fixed width, and pairs them.
fn read_fixed<'a, const WIDTH: usize>(request: &mut &'a [u8], rows: usize) -> impl Iterator<Item = (bool, [u8; WIDTH])> + Clone + 'a {
    let nulls = take(request, rows);
    let values = take(request, WIDTH * rows).as_chunks::<WIDTH>().0;
    nulls.iter().zip(values).map(|(null, value)| (*null != 0, *value))
}

/// Reads the start of a column of texts or collections: whether each is NULL, and its length.
fn read_lengths<'a>(request: &mut &'a [u8], rows: usize) -> impl Iterator<Item = (bool, usize)> + Clone + 'a {
    read_fixed(request, rows).map(|(null, length)| (null, u32::from_le_bytes(length) as usize))
}

fn write_nulls<T>(values: &[Option<&T>], response: &mut Vec<u8>) {
    response.extend(values.iter().map(|value| value.is_none() as u8));
}

fn write_fixed<T, const WIDTH: usize>(values: &[Option<&T>], response: &mut Vec<u8>, bytes: impl Fn(&T) -> [u8; WIDTH]) {
    write_nulls(values, response);
    let start = response.len();
    response.resize(start + WIDTH * values.len(), 0);
    for (place, value) in response[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(values) {
        if let Some(value) = value {
            *place = bytes(value);
        }
    }
}

fn write_lengths<T>(values: &[Option<&T>], response: &mut Vec<u8>, length: impl Fn(&T) -> usize) {
    write_fixed(values, response, |value| (length(value) as u32).to_le_bytes());
}

/// Gives a whole its state: its own NULL comes before those of its parts.
fn whole<T>(null: bool, value: Result<T, Missing>) -> Result<T, Missing> {
    if null {
        Err(Missing::Null)
    } else {
        value.map_err(|_| Missing::NullInside)
    }
}

macro_rules! number {
    ($T:ty, $sql:literal, $from:expr, $to:expr) => {
        impl Value for $T {
            fn sql_type() -> String {
                $sql.to_string()
            }
            fn read(request: &mut &[u8], rows: usize) -> Column<Self> {
                read_fixed(request, rows).map(|(null, bytes)| whole(null, Ok($from(i64::from_le_bytes(bytes))))).collect()
            }
            fn write(values: &[Option<&Self>], response: &mut Vec<u8>) {
                write_fixed(values, response, |value| i64::to_le_bytes($to(*value)));
            }
        }
    };
}

number!(bool, "BOOLEAN", |n| n != 0, i64::from);
number!(i32, "INTEGER", |n| n as i32, i64::from);
number!(i64, "BIGINT", |n| n, |n| n);
number!(f64, "DOUBLE", |n| f64::from_bits(n as u64), |x: f64| x.to_bits() as i64);
number!(Date, "DATE", |n| Date(n as i32), |Date(n)| i64::from(n));
number!(Time, "TIME", |n| Time(n as i32), |Time(n)| i64::from(n));
number!(Timestamp, "TIMESTAMP", Timestamp, |Timestamp(n)| n);

macro_rules! text {
    ($T:ty, $sql:literal, $from:expr, $to:expr) => {
        impl Value for $T {
            fn sql_type() -> String {
                $sql.to_string()
            }
            fn read(request: &mut &[u8], rows: usize) -> Column<Self> {
                read_lengths(request, rows).map(|(null, length)| whole(null, Ok($from(take(request, length))))).collect()
            }
            fn write(values: &[Option<&Self>], response: &mut Vec<u8>) {
                let bytes: fn(&Self) -> &[u8] = $to;
                write_lengths(values, response, |value| bytes(value).len());
                for value in values.iter().flatten() {
                    response.extend_from_slice(bytes(value));
                }
            }
        }
    };
}

fn string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

text!(String, "STRING", string, String::as_bytes);
text!(Vec<u8>, "BYTES", <[u8]>::to_vec, Vec::as_slice);
text!(Decimal, "DECIMAL", |bytes| Decimal(string(bytes)), |decimal| decimal.0.as_bytes());

impl<T: Value> Value for Option<T> {
    fn sql_type() -> String {
        T::sql_type()
    }
    fn read(request: &mut &[u8], rows: usize) -> Column<Self> {
        let optional = |value| match value {
            Err(Missing::Null) => Ok(None),
            other => other.map(Some),
        };
        T::read(request, rows).into_iter().map(optional).collect()
    }
    fn write(values: &[Option<&Self>], response: &mut Vec<u8>) {
        T::write(&values.iter().map(|value| value.and_then(Option::as_ref)).collect::<Vec<_>>(), response);
    }
}

/// Reads a column of collections, whose elements are in the columns of a `Row`.
fn read_collections<Element: Row, C: FromIterator<Item>, Item>(request: &mut &[u8], rows: usize, item: fn(Element) -> Item) -> Column<C> {
    let counts = read_lengths(request, rows);
    let mut elements = Element::read_columns(request, counts.clone().map(|(_, count)| count).sum()).into_iter();
    let collection = |(null, count)| {
        let mut own = elements.by_ref().take(count);
        let collected = own.by_ref().map(|element| element.map(item)).collect();
        own.for_each(drop); // A NULL stops `collect` early, and what is left is not the next row's.
        whole(null, collected)
    };
    counts.map(collection).collect()
}

impl<T: Value + 'static> Value for Vec<T> {
    fn sql_type() -> String {
        format!("ARRAY<{}>", T::sql_type())
    }
    fn read(request: &mut &[u8], rows: usize) -> Column<Self> {
        read_collections(request, rows, |(element,): (T,)| element)
    }
    fn write(values: &[Option<&Self>], response: &mut Vec<u8>) {
        write_lengths(values, response, Vec::len);
        T::write(&values.iter().flatten().flat_map(|array| array.iter().map(Some)).collect::<Vec<_>>(), response);
    }
}

impl<K: Value + Ord + 'static, V: Value + 'static> Value for BTreeMap<K, V> {
    fn sql_type() -> String {
        format!("MAP<{}, {}>", K::sql_type(), V::sql_type())
    }
    fn read(request: &mut &[u8], rows: usize) -> Column<Self> {
        read_collections(request, rows, |entry: (K, V)| entry)
    }
    fn write(values: &[Option<&Self>], response: &mut Vec<u8>) {
        write_lengths(values, response, BTreeMap::len);
        K::write(&values.iter().flatten().flat_map(|map| map.keys().map(Some)).collect::<Vec<_>>(), response);
        V::write(&values.iter().flatten().flat_map(|map| map.values().map(Some)).collect::<Vec<_>>(), response);
    }
}

impl Row for () {
    fn sql_types() -> Vec<String> {
        Vec::new()
    }
    fn read_columns(_: &mut &[u8], rows: usize) -> Column<()> {
        vec![Ok(()); rows]
    }
}

macro_rules! tuple {
    ($($T:ident $index:tt)*) => {
        impl<$($T: Value + 'static),*> Row for ($($T,)*) {
            fn sql_types() -> Vec<String> {
                vec![$($T::sql_type()),*]
            }
            fn read_columns(request: &mut &[u8], rows: usize) -> Column<Self> {
                let mut columns = ($($T::read(request, rows).into_iter(),)*);
                let row = |_| {
                    let values = ($(columns.$index.next().unwrap_or(Err(Missing::Null)),)*);
                    if $(matches!(values.$index, Err(Missing::Null)))||* {
                        return Err(Missing::Null);
                    }
                    Ok(($(values.$index?,)*))
                };
                (0..rows).map(row).collect()
            }
        }

        impl<$($T: Value + 'static),*> Value for ($($T,)*) {
            fn sql_type() -> String {
                format!("STRUCT<{}>", Self::sql_types().join(", "))
            }
            fn read(request: &mut &[u8], rows: usize) -> Column<Self> {
                let nulls = take(request, rows);
                nulls.iter().zip(Self::read_columns(request, rows)).map(|(null, members)| whole(*null != 0, members)).collect()
            }
            fn write(values: &[Option<&Self>], response: &mut Vec<u8>) {
                write_nulls(values, response);
                $($T::write(&values.iter().map(|value| value.map(|members| &members.$index)).collect::<Vec<_>>(), response);)*
            }
        }
    };
}

tuple!(A 0);
tuple!(A 0 B 1);
tuple!(A 0 B 1 C 2);
tuple!(A 0 B 1 C 2 D 3);
tuple!(A 0 B 1 C 2 D 3 E 4);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
